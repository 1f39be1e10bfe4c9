"""The command line, the runner of experiments, and the report pages."""

#: Imports make many objects and no garbage; at Python's usual pace, looking for it takes a fifth of a short command.
OBJECTS_BETWEEN_COLLECTIONS = 100_000
