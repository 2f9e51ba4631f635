"""Links and IP addresses."""

import ipaddress
from collections.abc import Iterator
from urllib.parse import urlsplit

import regex

from surespan.text.terms import is_word_edge

_URL = regex.compile(r"(?i)(?<![a-z0-9@.])(?:(?:https?|ftp)://|www\.)[^\s<>\"|“”«»、。（）「」]++")
_PUNCTUATION = ".,;:!?'’*"
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_IPV4 = r"(?<![0-9]\.?)[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?!\.?[0-9])"
_IPV6 = rf"(?<![0-9a-f])(?:[0-9a-f]{{0,4}}:){{2,8}}(?:{_IPV4}|[0-9a-f]{{0,4}})"
_IP_ADDRESS = regex.compile(f"(?i){_IPV6}|{_IPV4}")


def find_urls(text: str) -> Iterator[tuple[int, int]]:
    """Find what starts with http://, https://, ftp:// or www., and has a host."""
    for match in _URL.finditer(text):
        url = _without_trailing_punctuation(match[0])
        if _has_host(url):
            yield match.start(), match.start() + len(url)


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
    if url.lower().startswith("www"):
        url = f"//{url}"
    try:
        host = urlsplit(url).hostname
    except ValueError:
        return False
    return bool(host) and host != "www"


def find_ip_addresses(text: str) -> Iterator[tuple[int, int]]:
    """Find IPv4 and IPv6 addresses."""
    for match in _IP_ADDRESS.finditer(text, overlapped=True):
        address = match[0]
        if not address.endswith("::"):
            address = address.removesuffix(":")
        try:
            ipaddress.ip_address(address)
        except ValueError:
            continue
        start, end = match.start(), match.start() + len(address)
        # With no digit it is more likely code, as in `a::b`.
        has_digit = any(map(str.isdigit, address))
        if has_digit and is_word_edge(text, start) and is_word_edge(text, end):
            yield start, end
