# The same as "codeflower review --reviewer claude --reviewer codex".
goal: Review my current changes. Report findings, and edit nothing.
source:
  uncommitted: true
participants:
  claude: { agent: claude }
  codex: { agent: codex }
steps:
  - { kind: review, by: [claude, codex] }
