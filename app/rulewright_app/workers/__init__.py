"""Worker processes, which run the tasks of an experiment and the folds of `fit`."""
