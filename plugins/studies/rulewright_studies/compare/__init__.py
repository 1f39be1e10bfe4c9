"""The study `compare`: every learner on the same splits of every data set."""
