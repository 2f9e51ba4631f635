"""Passwords, keys and tokens."""

import re
from functools import cache
from importlib import import_module
from itertools import groupby

import regex

from surespan.rules.detectors.cues import ASSIGNS, CUE_END, CUE_START, JOINT, Spans, values

# The plugins of detect-secrets whose tokens have a form of their own.
_PLUGINS = {
    "artifactory": "ArtifactoryDetector",
    "aws": "AWSKeyDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "jwt": "JwtTokenDetector",
    "mailchimp": "MailchimpDetector",
    "openai": "OpenAIDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "twilio": "TwilioKeyDetector",
}
_TOKEN = regex.compile(r"(?a)(?<![\w\-])[\w\-]{2,}+(?:\.[\w\-]{6,}+){0,4}+")
_SHORTEST_TOKEN = 20
# Some of the library's patterns take quadratic time.
_LONGEST_CHECKED = 300

_CUE = (
    rf"{CUE_START}(?:pass(?:{JOINT}(?:word|phrase|code)|wd)|pwd?|(?<=_)pass|pass(?=[\"']?[:=])|secret|token|passwort"
    rf"|(?:api|access|secret|private|licen[cs]e|auth|account|encryption|recovery){JOINT}key"
    rf"|session{JOINT}id|session(?==)|credentials?)(?:s(?=\": ?\[))?{CUE_END}"
)
_UNQUOTED = (
    r"""[^ \t\r\n"'`<]{1,2000}?(?=[.,;)\]}]{0,3}(?:[ \t\r\n"'`<]|&\w{1,40}=|;\w{1,40}=|\Z))"""
)
# A quote with a letter after it was escaped, and closes nothing.
_QUOTED = (
    r"""(?:"(?!"[,}\s])(?P<value>[^\n]{1,500}?)"(?!\w)|'(?P<value>[^'\n]{1,2000}+)'"""
    r"|[`“](?P<value>[^`”\n]{1,200}+))"
)
_ASSIGNED = regex.compile(
    rf"(?im)(?:{_CUE}(?:\", ?\"value)?{ASSIGNS}(?:\r?\n(?![^\n]{{0,80}}[ :=])|\[(?=\"))?"
    r"|--(?:password|token|api-key) |\bidentified by |(?<=\bmysql\b[^\n]{0,100} )-p(?=\S)"
    r"|(?<=\bcurl\b[^\n]{0,200} )(?:-u|--user) [\w.@\-]{1,60}:)"
    rf"(?:{_QUOTED}(?:, ?\"(?P<value>[^\"\n]{{1,200}}+)\"(?=[,\]])){{0,20}}"
    rf"|(?![\[{{]|[a-z_.]{{1,60}}[(\[])(?P<value>{_UNQUOTED}))"
)
# In a form or a column, a password is the rest of its line.
_PASSPHRASE = regex.compile(
    r"(?im)^[ \t\w.]{0,40}?pass(?:word|phrase): (?P<value>(?:[^\s:=(#]{1,60}(?<![,.]) ){1,7}"
    r"[^\s:=(#]{1,60}(?<!\.))\r?$"
)
_SAID = regex.compile(
    rf"(?i)(?:(?P<cue>{_CUE})(?:(?: for [\w.@\- ]{{1,30}}?)? (?P<verb>is|was|to|as)"
    r"(?: now| still)?:?)?"
    rf"|\bbearer|authorization: basic) (?:{_QUOTED}|(?P<bare>{_UNQUOTED}))"
)
_ENDS_CLAUSE = regex.compile(r"[.,;!]|\s*$| (?:and|but|if|so)\b", regex.MULTILINE)
_STAND_IN = regex.compile(
    r"(?i)null|none|nil|true|false|[*x•?]+|%s|\$\{?\w+\}?|str|string|required|missing|invalid"
    r"|expired|the|an?|see|please"
)
# What is said of a password.
_NO_SECRET = regex.compile(
    rf"{_STAND_IN.pattern}|[a-z]+(?:ed|ing|ly|able)|valid|(?:in)?correct"
    r"|wrong|right|weak|strong|empty|blank|reset|set|fine|ok|okay|good|bad|safe|secure|lost|gone"
    r"|stolen|broken|forgotten|sent|unknown|different|same|new|old|below|above|here|there|out"
)
_SHAPED = regex.compile(
    r"://[^\s:/@]{0,100}+:(?P<value>[^\s/]{1,200})@"
    rf"|{CUE_START}(?i:pin|cvv2?|cvc|otp|passcode"
    rf"|(?:security|verification|access|door|login|time|2fa|recovery){JOINT}code)"
    rf"{CUE_END}(?i: code| number)?(?: is| was| to)?[\s\"':=#]{{1,6}}"
    r"(?P<value>\d{3,8}(?:[ \-]\d{3,4})?)\b"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----\s{0,8}"
    r"(?P<value>[\w+/=]{16,}+(?:\s{1,9}[\w+/=]++(?=\s))*+)"
)


def find_secrets(text: str) -> Spans:
    """Find tokens by their form, and any value after a cue such as "password"."""
    yield from values(_SHAPED, text)
    yield from values(_PASSPHRASE, text)
    for token in _TOKEN.finditer(text):
        if len(token[0]) >= _SHORTEST_TOKEN and _is_token(token[0][:_LONGEST_CHECKED]):
            yield token.span()
    for start, end in values(_ASSIGNED, text):
        if not _STAND_IN.fullmatch(text, start, end):
            yield start, end
    for match in _SAID.finditer(text, overlapped=True):
        if match["value"] and match["verb"]:
            yield match.span("value")
        elif match["bare"] and _is_said_secret(match):
            yield match.span("bare")


def _is_said_secret(match: regex.Match[str]) -> bool:
    """Tell "my password is sunshine" from "my password is wrong"."""
    word = match["bare"]
    if _NO_SECRET.fullmatch(word) or len(word) < 5:
        return False
    if regex.search(r"\p{L}[\d!#$%*@]+\w|\p{L}\d|\d\p{L}|\p{Ll}\p{Lu}|\d{6}|(?:-\w+){2}", word):
        return True
    is_password = (match["cue"] or "").lower().startswith("pass")
    is_last = _ENDS_CLAUSE.match(match.string, match.end())
    return is_password and match["verb"] in ("is", "was") and bool(is_last)


def _is_token(word: str) -> bool:
    if not any(map(str.isdigit, word)) and word[1:].islower():
        return False
    if any(pattern.search(word) for pattern in _known_forms()):
        return True
    # Random text changes between digits, capitals and small letters far more often than names do.
    longest = max(re.split(r"[-_.]", word), key=len)
    kinds = [kind for kind, _ in groupby(longest, lambda sign: (sign.isdigit(), sign.isupper()))]
    is_mixed = len(set(kinds)) == 3
    return len(longest) >= _SHORTEST_TOKEN and is_mixed and len(kinds) > len(longest) / 2


@cache
def _known_forms() -> list[re.Pattern[str]]:
    # On first use, as the library takes a tenth of a second to import.
    forms: list[re.Pattern[str]] = []
    for module, name in _PLUGINS.items():
        forms += getattr(import_module(f"detect_secrets.plugins.{module}"), name)().denylist
    return forms
