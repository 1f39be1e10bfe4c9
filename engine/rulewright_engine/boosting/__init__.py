"""Boosting of random rules, which the ensemble and the default teacher share."""
