# Makes the tables of docs/random-rules.md: the cells of random-rules.yaml, with fewer training sets.
# The forest takes about an hour, and all the rest about ten minutes.
study: random_rules
seed: 0
time_limit: 200
repeats: 2
repeats_for: {fixed: 1, forest: 1, no differences: 3}
datasets:
  - {use: f1, grid: {examples: [350, 1000, 3500, 10000], attributes: [35, 100, 350, 1000]}}
  - {use: f2, grid: {examples: [350, 1000, 3500, 10000], attributes: [35, 100, 350, 1000]}}
  - {use: r1, grid: {examples: [350, 1000, 3500, 10000], attributes: [35, 100, 350, 1000]}}
learners:
  - {use: random_rules, label: default}
  - {use: random_rules, n_rules: 50000, label: fixed}
  - {use: random_forest, n_estimators: 1000, label: forest}
  - {use: random_rules, refiners: [numeric_threshold], label: no differences}
only_on: {no differences: [f1]}
