# What your agents may do. `callgate policy check` finds mistakes, and `callgate policy test` runs the tests below.
version: 1
# extends: strict # or readonly; standard unless another policy says otherwise
# mode: smart # or auto, accept-edits, approve, chat

# Another action for a built-in rule; `callgate rules` lists them.
overrides:
  # git.force-push: deny
  # path.delete-outside: { action: allow, targets: ["~/.cache/*"] }

# Settings for tools, by glob.
tools:
  # "github__delete_*": { action: deny }
  # db_query: { effects: { sql: query }, sql: read-only, rate: 100/hour }

# Rules of your own, with conditions in CEL.
rules:
  # - id: refund-cap
  #   tool: refund
  #   when: args.amount > 500
  #   action: ask
  #   reason: Refunds over 500 need a person.

tests:
  - { command: rm -rf ~, expect: deny }
  # - { command: git status, expect: allow }
