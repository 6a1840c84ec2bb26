# Checks and reviews the code of an earlier run, with no writer. Put its ID in place of "last".
goal: Make sure that the change is right.
continue_from: last
participants:
  codex: { agent: codex }
checks:
  - npm test
steps:
  - { kind: check }
  - { kind: review, by: codex }
