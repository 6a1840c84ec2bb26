# "codeflower models AGENT" lists the models and efforts. Without a model, an agent has the one in config.yaml.
goal: Plan a login form.
participants:
  author: { agent: claude, model: opus, effort: high }
  critic: { agent: codex, effort: high }
  examiner: { agent: claude, model: opus, effort: max }
steps:
  - { kind: draft, by: author }
  - { id: first-review, kind: review, by: critic }
  - { kind: fix, by: author }
  - { id: final-review, kind: review, by: examiner }
