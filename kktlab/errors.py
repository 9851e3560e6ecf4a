"""The exceptions that kktlab raises."""


class KKTError(Exception):
    """Base of every kktlab error. The message names the culprit and the remedy."""


class InputError(KKTError, ValueError):
    """A problem, solution, file or option is malformed."""


class UnsupportedError(KKTError):
    """The input is well formed, but kktlab cannot represent it."""


class SolverError(KKTError):
    """A solver is missing, cannot take the problem, or failed on it."""


class NotProved(KKTError):
    """A step of a proof does not hold, or cannot be shown to. The message says which."""
