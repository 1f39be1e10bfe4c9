"""What every learner of short models shares. A learner only selects rules."""
