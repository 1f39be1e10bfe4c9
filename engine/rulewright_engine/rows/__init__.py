"""Which rows are independent evidence, and how rows are split into training and test sets."""
