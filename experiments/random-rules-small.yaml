# The smallest cells of random-rules.yaml, with fewer training sets. It takes about a minute.
study: random_rules
seed: 0
time_limit: 60
repeats: 2
repeats_for: {fixed: 1, forest: 1, no differences: 1}
datasets:
  - {use: f1, grid: {examples: [350, 1000], attributes: [35, 100]}}
  - {use: f2, grid: {examples: [350, 1000], attributes: [35, 100]}}
  - {use: r1, grid: {examples: [350, 1000], attributes: [35, 100]}}
learners:
  - {use: random_rules, label: default}
  - {use: random_rules, n_rules: 50000, label: fixed}
  - {use: random_forest, n_estimators: 1000, label: forest}
  - {use: random_rules, refiners: [numeric_threshold], label: no differences}
only_on: {no differences: [f1], forest: [f2]}
