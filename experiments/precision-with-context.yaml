# Open question of "Modeling Rule Precision": does it help a precision model to see the class prior
# (prior_net), and also rule length and data size (context_net)? counts_net sees p and n alone.
study: rule_precision
seed: 0
split_copies: true  # the paper's plain stratified folds
datasets:
  - {use: uci, group: meta27}
test_datasets:
  - {use: uci, group: test10}
fits: [m_estimate, counts_net, prior_net, context_net]
baselines: []
