"""The errors that users are meant to read."""


class ForetrackError(Exception):
    """A problem that the user can mend. The message names the cause and, where known, the place."""


class InputError(ForetrackError, ValueError):
    """A file, frame or option cannot be used."""


class ModelError(ForetrackError):
    """A model is missing, damaged, or of the wrong kind or version."""
