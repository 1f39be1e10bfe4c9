# Open question of "Modeling Rule Precision": should an incomplete rule be scored by the test precision of
# the final rule that it grew into (lookahead_net)? prior_net has the same inputs, and the usual target.
study: rule_precision
seed: 0
split_copies: true  # the paper's plain stratified folds
datasets:
  - {use: uci, group: meta27}
test_datasets:
  - {use: uci, group: test10}
fits: [prior_net, lookahead_net]
baselines: []
