"""A binary as text, one 32-bit word a line, which older host programs read."""

import re

from aiekit.commands import pack_words, unpack_words
from aiekit.diagnostics import AiekitError, Location, Source

_WORD = re.compile(r"(?:0[xX])?[0-9a-fA-F]{1,8}")


def encode(data: bytes) -> str:
    return "".join(f"{word:08X}\n" for word in unpack_words(data))


def is_hex_text(data: bytes) -> bool:
    """PowerShell's `>` writes UTF-16, which counts too, so that `decode` can say what is wrong."""
    return re.match(rb"\xff\xfe[0-9a-fA-F]\0|(?:\xef\xbb\xbf)?\s*(?:0[xX])?[0-9a-fA-F]{8}\s", data) is not None


def decode(source: Source) -> bytes:
    words = []
    for token in re.finditer(r"\S+", source.text):
        if not _WORD.fullmatch(token[0]):
            message = "expected a 32-bit word in hexadecimal" + source.encoding_hint
            raise AiekitError(message, Location(source, token.start()))
        words.append(int(token[0], 16))
    return pack_words(*words)
