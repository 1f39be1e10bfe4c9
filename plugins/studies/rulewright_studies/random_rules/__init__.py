"""The study `random_rules`: the protocol of Piškorec and Gamberger's report on synthetic data."""
