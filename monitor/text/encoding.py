"""How a text file was saved, and text that UTF-8 cannot hold."""

import codecs
import re

# UTF-32 first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_SURROGATE = re.compile("[\ud800-\udfff]")


def sniff_encoding(head: bytes) -> str:
    """The encoding of JSON or TOML, from its mark or else from its first, ASCII, characters."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    zeros = tuple(byte == 0 for byte in head[:4])
    if zeros == (False, True, False, True):
        return "utf-16-le"
    if zeros == (True, False, True, False):
        return "utf-16-be"
    return "utf-8"


def decode_file(data: bytes) -> str:
    return data.decode(sniff_encoding(data))


def well_formed(text: str) -> str:
    """With U+FFFD for each lone surrogate."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def escape_surrogates(text: str) -> str:
    """With a backslash escape for each lone surrogate."""
    return text.encode(errors="backslashreplace").decode()
