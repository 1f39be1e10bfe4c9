# The protocol of "Evaluation of novel RandomRules methodology on synthetic data" (Piškorec and Gamberger):
# 3 functions, 4 sizes, 4 widths, ten training sets and one test set a cell.
# The forest takes hours. To shorten the run, add for example
#   repeats_for: {fixed: 2, forest: 1}
study: random_rules
seed: 0
time_limit: 600
repeats: 10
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
