"""Fits any learner to a data set, and measures it on rows that it did not see."""
