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
    # An escaped UTF-8 character, or a soft break: after a full line, or inside a word of prose.
    "quoted-printable": re.compile(
        r"(?m)=[C-E][0-9A-F]=[89AB][0-9A-F]|^(?=[^\r\n]{0,70} )[^\r\n]{69,74}[^=\r\n]=\r?$"
        r"|^(?:[^\s=]{1,40} ){3,20}[^\s=]{0,60}[A-Za-z]=\r?\n[a-z]"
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
# The standard alphabet, and that for URLs.
_BASE64 = [
    re.compile(rf"(?<![A-Za-z0-9{signs}])[A-Za-z0-9{signs}]{{14,}}={{0,2}}")
    for signs in ("+/", "_-")
]
_HEX = re.compile(r"(?<![0-9A-Za-z])(?=[0-9]*+[A-Fa-f])(?:[0-9A-Fa-f]{2}){10,}+(?![0-9A-Za-z])")
# Further lines of a wrapped block, which are as long as its first or end it.
_NEXT_LINE = re.compile(r"\r?\n[> \t]{0,8}([A-Za-z0-9+/]+={0,2})(?![^\r\n])")
_SHORTEST_LINE = 60
_SHORTEST_UNPADDED = 22


def whole_encoding(text: str) -> str | None:
    """Name the format that makes all of a text unreadable, such as "RTF", or return None."""
    if any(hint in text for hint in _HINTS):
        text = _ENCODED_WORD.sub("", text) if "=?" in text else text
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
    yield from (run.span() for run in _HEX.finditer(text) if _is_text(bytes.fromhex(run[0])))
    for alphabet in _BASE64:
        yield from _base64_spans(text, alphabet)


def _base64_spans(text: str, alphabet: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    end = 0
    while run := alphabet.search(text, end):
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
    return _is_text(base64.b64decode(digits[: len(digits) // 4 * 4], altchars=b"-_"))


def _is_text(content: bytes) -> bool:
    decoded = content.decode(errors="replace")
    # The last character may have been cut.
    text = "".join(decoded.removesuffix("\ufffd").split())
    return "\ufffd" not in text and text.isprintable()
