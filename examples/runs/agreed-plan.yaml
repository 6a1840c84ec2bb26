# Claude drafts, both agree on one exact text, and a fresh Claude examines it. No code changes.
goal: Plan a login form.
participants:
  claude: { agent: claude }
  codex: { agent: codex }
steps:
  - { kind: draft, by: claude }
  - { kind: agree, by: [claude, codex], passes: 3 }
  - { kind: review, by: claude }
  - { kind: fix, by: claude }
