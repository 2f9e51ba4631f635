"""Finding what is encoded, and so can hide names from the model and the detectors."""

import base64
import re
from collections.abc import Iterator

# The label under which it is masked.
ENCODED = "ENCODED"

# In these, any name can be cut by an escape or a soft line break, so none of the text is safe.
_WHOLLY_ENCODED = {
    "a mail in base64 or quoted-printable": re.compile(
        r"(?im)^[> \t]*content-transfer-encoding:\s*\"?(?:base64|quoted-printable|(?:x-)?uuencode)"
    ),
    # An escaped UTF-8 character, or a full line of words that ends in a soft break.
    "quoted-printable": re.compile(
        r"(?m)=[C-E][0-9A-F]=[89AB][0-9A-F]|^(?=[^\r\n]{0,70} )[^\r\n]{69,74}[^=\s]=\r?$"
    ),
    "RTF": re.compile(r"\{\\rtf\d"),
    "PDF or PostScript": re.compile(r"(?m)^%(?:PDF-\d|!PS)"),
    "uuencoded": re.compile(r"(?m)^begin [0-7]{3,4} \S[^\r\n]{0,255}\r?\n[!-M][ -`]+\r?$"),
}
# One of these is in any such text, and far quicker to look for.
_HINTS = ("=", "\\rtf", "%P", "%!", "begin ", "ncoding:", "NCODING:")
# A mail header's =?utf-8?B?...?=, and a word with a Latin-1 letter in quoted-printable.
_ENCODED_WORD = re.compile(
    r"=\?[\w*-]{1,40}\?[BbQq]\?[^?\r\n]{0,2000}\?="
    r"|(?<![A-Za-z])[A-Z][a-z]{0,30}(?:=[C-F][0-9A-F][a-z]{0,30}){1,8}(?![A-Za-z0-9=])"
)
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{14,}={0,2}")
# Further lines of a wrapped block, which are as long as its first or end it.
_NEXT_LINE = re.compile(r"\r?\n[> \t]{0,8}([A-Za-z0-9+/]+={0,2})(?![^\r\n])")
_SHORTEST_LINE = 60
_SHORTEST_UNPADDED = 22


def whole_encoding(text: str) -> str | None:
    """Name the format that makes all of a text unreadable, such as "RTF", or return None."""
    if any(hint in text for hint in _HINTS):
        for name, pattern in _WHOLLY_ENCODED.items():
            if pattern.search(text):
                return name
    return None


def encoded_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each stretch that cannot be read as plain text."""
    if whole_encoding(text):
        yield 0, len(text)
        return
    if "=" in text:
        yield from (word.span() for word in _ENCODED_WORD.finditer(text))
    end = 0
    while run := _BASE64.search(text, end):
        end = run.end()
        if _is_base64(run[0]):
            width = len(run[0])
            while width >= _SHORTEST_LINE and (line := _NEXT_LINE.match(text, end)):
                width, end = len(line[1]), line.end()
            yield run.start(), end


def _is_base64(run: str) -> bool:
    """Tell data from a long word, a path or a hash: it decodes to text, or is long and mixed."""
    digits = run.rstrip("=")
    if digits.islower() or digits.isupper() or digits.isdigit():
        return False
    is_mixed = len(re.findall(r"[A-Z]", digits)) > len(digits) / 4
    if is_mixed and len(digits) >= _SHORTEST_LINE:
        return True
    # A short run must be whole, since a few identifiers decode to text by chance.
    if len(run) % 4 and len(run) < _SHORTEST_UNPADDED:
        return False
    decoded = base64.b64decode(digits[: len(digits) // 4 * 4]).decode(errors="replace")
    # The last character may have been cut.
    text = "".join(decoded.removesuffix("\ufffd").split())
    return "\ufffd" not in text and text.isprintable()
