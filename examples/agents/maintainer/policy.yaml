# With no default, reads inside the workspace and the agent's own tools are allowed, and the rest asks.
# Tests run code that the agent can write. They are allowed only because the sandbox in agent.ts contains that.
rules:
  - tool: shell
    args:
      command: ["git status *", "git diff *", "git log *", "npm ls *", "npm test *"]
    action: allow
  - tool: shell
    args:
      command: ["git *--output*", "git diff *--no-index*", "git diff* {/,~}*", "git diff *../*"]
    action: ask
    reason: This can reach files outside the repository.
  - tool: shell
    args:
      command: ["git push *", "npm publish *"]
    action: deny
    reason: A person publishes the work.

  - { tool: write, args: { path: "**" }, action: allow }
  # These decide what CI, npm and git run. Git takes any folder with a HEAD file for a repository.
  - { tool: write, args: { path: ["**/.github", "**/package.json", "**/.npmrc", "**/HEAD"] }, action: ask }
  - { tool: write, args: { path: "**/.git" }, action: deny, reason: Use git for this. }
  - { tool: [read, write], args: { path: "**/.env{,.local}" }, action: deny, reason: Secrets stay as they are. }
