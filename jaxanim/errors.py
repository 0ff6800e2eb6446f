"""The errors that reach users as one message."""


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names the cause and the remedy."""


class TrainingError(RuntimeError):
    """A run could not go on. Its last good checkpoint is intact."""


class BenchError(RuntimeError):
    """A timed program computed the wrong thing."""
