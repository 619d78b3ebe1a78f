# Anyone in the workspace can talk to it, so it reads its handbook and uses its one tool.
rules:
  - { tool: [shell, write], action: deny, reason: This agent only reads. }
