"""Published parameter values."""

# Janssen and Fürnkranz (2010) tuned these for the accuracy of the whole rule list. They are the defaults.
TUNED_M = 22.466
TUNED_COST = 0.437
TUNED_RELATIVE_COST = 0.342
TUNED_BETA = 0.5
TUNED_OMEGA = 0.4323

# Fürnkranz, "Modeling Rule Precision", fitted these to the precision of single rules on test data.
PAPER_M = 1.6065
PAPER_GENERALIZED_M = 2.7153
PAPER_GENERALIZED_C = 0.785 / PAPER_GENERALIZED_M
