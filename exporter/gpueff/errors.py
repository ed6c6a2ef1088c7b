"""Errors that are shown to a person as one line, without a traceback."""


class InputError(Exception):
    """A flag, variable or file is wrong. The message names it; the command exits 2."""


class SourceError(Exception):
    """A source gives nothing just now. The message says why, and how to mend it."""
