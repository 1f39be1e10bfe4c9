"""The class that release 1's pickles name for their ensemble."""


class Ensemble:
    """Takes the pickled fields, from which `RandomRulesClassifier` builds today's model."""
