# Open question of "Modeling Rule Precision": should a search return its best rule, or its last?
study: compare
seed: 0
split_copies: true  # the paper's plain stratified folds
datasets:
  - {use: uci, group: test10}
learners:
  - {use: covering, label: best, grid: {heuristic: &heuristics [laplace, correlation, m_estimate]}}
  # Stops when the score no longer rises.
  - {use: covering, label: last, searcher: last_rule, grid: {heuristic: *heuristics}}
  # Goes on until no negative example is left.
  - {use: covering, label: pure, searcher: {use: last_rule, min_gain: null}, grid: {heuristic: *heuristics}}
  - {use: covering, label: foil, searcher: last_rule, heuristic: foil_gain}
evaluation: {use: cross_validation, folds: 10, repeats: 3}
