# On top of the maintainer's policy: the reviewer only reads.
rules:
  - { tool: [write, delete, shell, fetch], action: deny, reason: A reviewer only reads. }
