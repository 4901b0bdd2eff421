"""The one exception that callers are meant to handle."""


class InputError(ValueError):
    """Something that the user gave cannot be used. The message is one line naming the input and the cause."""
