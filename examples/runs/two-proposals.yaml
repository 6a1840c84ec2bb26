# Two agents propose apart from each other, one combines their designs, and the other reviews the result.
goal: Design a cache for the search results.
participants:
  claude: { agent: claude }
  codex: { agent: codex }
steps:
  - { kind: propose, by: [claude, codex] }
  - { kind: synthesize, by: claude, may_ask: true }
  - { kind: review, by: codex }
