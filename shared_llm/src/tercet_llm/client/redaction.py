"""Keeping keys out of whatever is stored or shown."""

import os
import re

MARK = "[redacted]"
SECRET_NAME = re.compile(
    r"(^|_)(KEY|TOKEN|SECRET|PASSWORD)$|APIKEY$|BEARER_TOKEN|^GIGACHAT_CREDENTIALS$", re.IGNORECASE
)
KEY_SHAPE = re.compile(r"\bsk-[\w*.-]{6,}|(?<=Bearer )[\w*.~+/=-]{8,}|(?<=[?&]key=)[\w-]+")


def redact(text: str) -> str:
    """A prompt or reply without the keys in the environment.

    A stand-in key that is an ordinary word, such as "anything", is left, or it would garble prose.
    """
    for secret in _secrets():
        if len(secret) >= (16 if secret.isalpha() else 8):
            text = text.replace(secret, MARK)
    return text


def redact_error(text: str) -> str:
    """An error's text without the keys in the environment, or anything else that looks like a key."""
    for secret in _secrets():
        if len(secret) >= 6:
            text = text.replace(secret, MARK)
    return KEY_SHAPE.sub(MARK, text)


def first_line(error: Exception) -> str:
    """What a library's error says, without keys, to stand in brackets in one of ours."""
    return redact_error(str(error)).partition("\n")[0].rstrip(".:")


def _secrets() -> list[str]:
    values = (value.strip() for name, value in os.environ.copy().items() if SECRET_NAME.search(name))
    return sorted(values, key=len, reverse=True)  # one key may contain another
