"""Errors whose message is all that the user needs: the command line prints them without a traceback."""


class InputError(ValueError):
    """Bad input or configuration. The message names the file, line or key, and the cure."""


class ServiceError(RuntimeError):
    """Kafka cannot be reached, or holds state that this worker must not use."""
