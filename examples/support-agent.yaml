# A support agent that reads customers' tickets, answers them, and gives small refunds.
version: 1
extends: standard

default_role: support
roles:
  support:
    tools: ["ticket_*", lookup_customer, send_email, refund]
    ask: [close_account]
    max_calls: 60
  supervisor: {}

tools:
  ticket_get: { source: untrusted }
  send_email: { recipients: ["*@example.com"], max_bytes: 20000, rate: 30/hour, per: session }
  refund:
    risk: high
    schema:
      type: object
      required: [order, amount]
      properties:
        order: { type: string, pattern: "^A-[0-9]+$" }
        amount: { type: number, exclusiveMinimum: 0 }

rules:
  - id: refund-cap
    tool: refund
    when: args.amount > 100
    action: ask
    reason: Refunds over 100 need a person.
  - id: no-mail-after-lookup
    tool: send_email
    after: { tool: lookup_customer, within: 5m }
    action: ask
    reason: A customer's record was just read, and may be in this mail.

limits:
  - { tool: refund, rate: 20/day, per: user }

tests:
  - { tool: refund, arguments: { order: A-17, amount: 40 }, expect: allow }
  - { tool: refund, arguments: { order: A-17, amount: 400 }, expect: ask, rule: refund-cap }
  - { tool: refund, arguments: { order: A-17, amount: -5 }, expect: deny }
  - { tool: send_email, arguments: { to: "Billing <billing@example.com>" }, expect: allow }
  - { tool: send_email, arguments: { to: billing@example.com.other.org }, expect: deny }
  - { tool: send_email, arguments: { to: billing@example.com }, after: lookup_customer, expect: ask }
  - { tool: close_account, expect: ask }
  - { tool: export_customers, expect: deny }
  - { tool: export_customers, role: supervisor, expect: allow }
