# A pull request's code is never run. Reads inside the workspace are allowed without a rule.
rules:
  - tool: shell
    args:
      command: ["git diff *", "git log *", "git show *"]
    action: allow
  - tool: shell
    args:
      command: ["git *--output*", "git diff *--no-index*", "git diff* {/,~}*", "git diff *../*"]
    action: deny
    reason: This can reach files outside the repository.
  - { tool: write, action: deny, reason: A reviewer only reads. }
