# An analyst that queries a warehouse and reads the company's own pages, and changes nothing.
version: 1
extends: readonly

permissions:
  only: [db_query, fetch_page, "search_*"]

tools:
  db_query:
    effects: { sql: query }
    sql: [read-only, single-statement]
    max_rows: 1000
    rate: 100/hour
  fetch_page:
    domains: [example.com, "*.example.com"]
    methods: GET

content:
  personal: [email, phone]
  max_result: 50000

tests:
  - { tool: db_query, arguments: { query: SELECT region FROM orders LIMIT 100 }, expect: allow }
  - { tool: db_query, arguments: { query: SELECT * FROM orders }, expect: deny, rule: constraint.sql }
  - { tool: db_query, arguments: { query: UPDATE orders SET total = 0 WHERE id = 1 }, expect: deny }
  - { tool: fetch_page, arguments: { url: "https://wiki.example.com/kpis" }, expect: allow }
  - { tool: fetch_page, arguments: { url: "https://example.com.other.org/" }, expect: deny }
  - { command: ls, expect: deny, rule: permission.not-listed }
