# Takes up the document of an earlier run. Put its ID in place of "last".
goal: Implement the plan.
continue_from: last
participants:
  claude: { agent: claude }
checks:
  - npm test
steps:
  - { kind: implement, by: claude }
  - { kind: check }
