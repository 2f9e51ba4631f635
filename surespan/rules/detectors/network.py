"""Links and IP addresses."""

import ipaddress
from urllib.parse import urlsplit

import regex

from surespan.rules.detectors.cues import Spans
from surespan.text.reading import INNER_SPACE
from surespan.text.terms import is_word_edge

_URL = regex.compile(
    # In a cell or a quoted string, the mark that opens it also ends it.
    r"(?i)(?<![a-z0-9@.])(?<=(?P<mark>[,;'])?)(?:(?:https?|ftp)://|www\."
    r"|(?<![\-/_])(?:[a-z0-9\-]{1,63}+\.){1,4}"
    r"(?-i:com|org|net|edu|gov|io|me|co|uk|de|fr|ly)/)"
    rf"(?:(?!(?P=mark)(?![^\s,;]{{0,80}}[&=]))[^\s<>\"`\\|“”«»、。（）「」]|{INNER_SPACE})++"
)
_PUNCTUATION = ".,;:!?'’*"
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_IPV4 = r"(?<![0-9]\.?)[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?!\.?[0-9])"
_IPV6 = rf"(?<![0-9a-f])(?:[0-9a-f]{{0,4}}:){{2,8}}(?:{_IPV4}|[0-9a-f]{{0,4}})"
_IP_ADDRESS = regex.compile(f"(?i){_IPV6}|{_IPV4}")
_PADDING = regex.compile(r"\b0+(?=\d)")
_VERSION_BEFORE = regex.compile(
    r"(?<=(?i:\b(?:v|ver|version|release|build|firmware)\b)"
    r"[\s\"':=.]{0,4}(?:is |to )?"
    r"|(?:Chrome|Safari|Edg|OPR)/)"
)


def find_urls(text: str) -> Spans:
    """Find what starts with http://, https://, ftp:// or www., and a usual domain with a path."""
    for match in _URL.finditer(text):
        start = match.start()
        url = _without_trailing_punctuation(match[0])
        if _has_host(url):
            yield start, start + len(url)


def _without_trailing_punctuation(url: str) -> str:
    """Take off the sentence's punctuation, and a bracket that was opened before the address."""
    unopened = {}
    for opening, closing in _BRACKETS.items():
        unopened[closing] = url.count(closing) - url.count(opening)
    end = len(url)
    while url[end - 1] in _PUNCTUATION or unopened.get(url[end - 1], 0) > 0:
        end -= 1
        if url[end] in unopened:
            unopened[url[end]] -= 1
    return url[:end]


def _has_host(url: str) -> bool:
    if not regex.match(r"[A-Za-z]+://", url):
        url = f"//{url}"
    try:
        host = urlsplit(url).hostname
    except ValueError:
        return False
    return bool(host) and host != "www"


def find_ip_addresses(text: str) -> Spans:
    """Find IPv4 and IPv6 addresses."""
    for match in _IP_ADDRESS.finditer(text, overlapped=True):
        address = match[0]
        if not address.endswith("::"):
            address = address.removesuffix(":")
        try:
            # Some logs pad an address with zeros, which the library refuses.
            ipaddress.ip_address(_PADDING.sub("", address))
        except ValueError:
            continue
        start, end = match.start(), match.start() + len(address)
        # These are more likely code, as in `a::b` and `a[::2]`.
        is_code = not any(map(str.isdigit, address)) or address.strip(":").isalnum()
        if is_code or _VERSION_BEFORE.match(text, start):
            continue
        if is_word_edge(text, start) and is_word_edge(text, end):
            yield start, end
