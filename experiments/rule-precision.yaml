# All of "Modeling Rule Precision". Needs the 37 UCI sets: see docs/data-sets.md.
study: rule_precision
seed: 0
split_copies: true  # the paper's plain stratified folds
datasets:
  - {use: uci, group: meta27}
test_datasets:
  - {use: uci, group: test10}
heuristics: [precision, laplace, accuracy, wra, correlation]
fits: [neural_net, m_estimate, generalized_m]
baselines:
  - {use: ripper, prune: false, label: ripper -P}
  - ripper
repeats: 5  # of the 2-fold cross-validation that records rules
folds: 10   # of the cross-validation that compares learners
