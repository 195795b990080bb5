"""The exception that entry points print without a traceback."""


class UserError(Exception):
    """An invalid file, setting or environment. The message names the cause and the remedy."""
