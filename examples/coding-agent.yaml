# A coding agent that works unattended in a repository.
version: 1
extends: standard

overrides:
  git.force-push: deny
  package.publish: deny
  path.delete-outside: { action: allow, targets: ["~/.cache/*"] }

rules:
  - id: no-workflow-edits
    when: effects.exists(e, e.kind == 'write' && e.path.contains('/.github/workflows/'))
    action: ask
    reason: Workflows run with the repository's secrets.
    remedy: Describe the change, and let a maintainer make it.

max_tool_calls: 2000

tests:
  - { command: cargo test && git commit -am 'Fix the parser', expect: allow }
  - { command: git push --force-with-lease, expect: allow }
  - { command: git push --force, expect: deny }
  - { command: npm publish, expect: deny }
  - { command: rm -rf ~/.cache/pip, expect: allow }
  - { command: rm -rf ~/Documents, expect: ask, rule: path.delete-outside }
  - { tool: Write, arguments: { file_path: .github/workflows/ci.yml }, expect: ask, rule: no-workflow-edits }
