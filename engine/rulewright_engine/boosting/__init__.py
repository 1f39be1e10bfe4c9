"""Gradient boosting of random rules, which the ensemble and the short learners' default teacher share.

A committee of members is trained side by side. Each member boosts rules on its own training rows and holds other
rows out, and the loss on all held-out rows decides when they stop. docs/random-rules.md tells the algorithm.

The model has one score for each output: one for two classes or a number, and otherwise one for each class. A rule
adds its vote to one output, on the rows that it covers. An attempt is one try at a rule by each member.

Read `boosting` first, which runs the rounds. `members` holds a member's rows and scores, `compiled` grows its rules
with the `kernels`, and `relevance` says which columns to draw. `loss` and `held_out` measure the fit. `teaching`
is the entry for the short learners.
"""
