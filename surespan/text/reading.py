"""A text with its escapes and look-alike characters decoded, and the way back to its offsets.

Masking gives this one reading to the model, the detectors and the search for recurring names.
"""

import html
import json
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from urllib.parse import unquote

import regex

from surespan.text.plain import CHARACTER_REFERENCE

# What a percent-encoded space or delimiter becomes. It parts words, and ends no URL or password.
INNER_SPACE = "\xa0"
_DELIMITERS = " \t\r\n\"'<>|&,;\\"
_HEX = "[0-9A-Fa-f]"
_LATER_BYTE = f"%[89ABab]{_HEX}"

_SHAPES = {
    # Its backslashes begin no escapes.
    "windows_path": r'(?<!\w)[A-Za-z]:\\(?!\\|n[^a-z])(?:[^\\"\n:]{1,60}+\\){0,30}+',
    # In a JSON string that another one holds. After a drive's letter, it is a path in JSON.
    "nested_json": rf'\\\\u(?![Dd]){_HEX}{{4}}|\\\\[nrt](?<!\b[A-Za-z]:\\[^"\n]{{0,200}})',
    "json": rf'\\u[Dd][89ABab]{_HEX}{{2}}\\u[Dd][C-Fc-f]{_HEX}{{2}}|\\u{_HEX}{{4}}|\\[nrt"/\\]',
    "percent": rf"%[0-7]{_HEX}|%[C-Fc-f]{_HEX}(?:{_LATER_BYTE}){{1,3}}",
    "html": CHARACTER_REFERENCE.pattern,
    # UTF-8 that was read as Latin-1, as in "MÃ¼ller".
    "mojibake": r"[Ã-Å][\xa1-\xbf]",
    # The two joiners belong to some scripts and to emoji.
    "invisible": r"[\p{Cf}--[\u200c\u200d]]|(?<=[!-~])[\u200c\u200d]",
    "space": r"[\p{Zs}--\x20]",
    # Between words, a long dash parts two names.
    "dash": r"[‐‑]|(?<=\d ?)[‒–—−]|[‒–—−](?= ?\d)",
    "digit": r"[\p{Nd}--0-9]",
    # Other full-width marks are the punctuation of Chinese and Japanese.
    "full_width": r"[Ａ-Ｚａ-ｚ＠＿－＋／：]|．(?=[0-9A-Za-z０-９Ａ-Ｚａ-ｚ])",
}
_ENCODED = regex.compile(
    "|".join(f"(?P<{kind}>{shape})" for kind, shape in _SHAPES.items()), regex.VERSION1
)


def _from_percent(written: str) -> str:
    character = unquote(written)
    if character in _DELIMITERS:
        return INNER_SPACE
    # Nobody encodes a plain letter, so "20%50" is not "20P".
    if character.isascii() and character.isalnum():
        return written
    return character


_DECODERS: dict[str, Callable[[str], str]] = {
    "windows_path": lambda written: written,
    "json": lambda written: json.loads(f'"{written}"'),
    "nested_json": lambda written: json.loads(f'"{written[1:]}"'),
    "percent": _from_percent,
    "html": html.unescape,
    "mojibake": lambda written: written.encode("latin-1").decode(),
    "invisible": lambda _: "",
    "space": lambda _: " ",
    "dash": lambda _: "-",
    # The pattern may know a digit that this Python does not.
    "digit": lambda written: str(unicodedata.digit(written, written)),
    "full_width": lambda written: unicodedata.normalize("NFKC", written),
}
# What an escape gives may itself be a look-alike, as `\u00a0` is.
_ESCAPES = ("json", "nested_json", "percent", "html")


class Reading:
    """`text` is the decoded form of a text. Each escape has become one character, or none."""

    def __init__(self, written: str) -> None:
        # For each decoded stretch: its start and end in `text`, and how much was saved up to there.
        self._starts: list[int] = []
        self._ends: list[int] = []
        self._saved = [0]
        self.text = written
        if not written.isascii() or any(sign in written for sign in "\\%&"):
            self.text = _ENCODED.sub(self._decoded, written)

    def written_span(self, start: int, end: int) -> tuple[int, int]:
        """Return where a stretch of `text` lies in the written text. It cuts no escape."""
        before_start = self._saved[bisect_right(self._ends, start)]
        before_end = self._saved[bisect_left(self._starts, end)]
        return start + before_start, end + before_end

    def _decoded(self, match: regex.Match[str]) -> str:
        written = match[0]
        kind = str(match.lastgroup)
        character = _DECODERS[kind](written)
        if len(character) > 1:
            return written
        is_inner_space = kind == "percent" and character == INNER_SPACE
        if kind in _ESCAPES and not character.isascii() and not is_inner_space:
            character = Reading(character).text
        start = match.start() - self._saved[-1]
        self._starts.append(start)
        self._ends.append(start + len(character))
        self._saved.append(self._saved[-1] + len(written) - len(character))
        return character
