"""Fitted models: the estimators' bases, prediction, printing and storage."""
