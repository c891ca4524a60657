"""The one error that users are meant to see."""


class InputError(Exception):
    """Bad input or usage. The message names the file, the cause and the remedy; the command exits with 2."""
