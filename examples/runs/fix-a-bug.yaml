# One agent writes, the tests run, and another reviews.
goal: The sign-up form accepts an empty email address. Refuse it, and add a test.
participants:
  builder: { agent: claude }
  reviewer: { agent: codex }
checks:
  - npm test
sandbox:
  setup:
    - npm install --no-package-lock
limits:
  time: 2h
steps:
  - { kind: implement, by: builder }
  - { kind: check }
  - { kind: review, by: reviewer }
  - { kind: fix, by: builder }
