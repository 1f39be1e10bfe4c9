"""Estimators of the precision that a rule will have on new rows."""
