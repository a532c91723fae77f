"""Text that is safe to print."""


def printable(text: str) -> str:
    """Text from the data must not reach a terminal as an escape sequence."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
