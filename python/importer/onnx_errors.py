"""Error reporting for the ONNX importer."""


class InputError(Exception):
    """An invalid model or option. The command prints the message and exits with status 2."""


def quote_for_message(text: str | bytes) -> str:
    """Quotes, escapes and truncates text from a model, so that it is safe in a terminal or a comment."""
    return ascii(text[:200])
