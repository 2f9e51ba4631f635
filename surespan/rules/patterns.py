"""A user's regular expressions, on RE2, which never backtracks."""

import time
from collections.abc import Iterator

import re2

from surespan.errors import InputError, SlowPatternError
from surespan.io.text import encodable
from surespan.rules.file import Pattern

# One search is linear in the text, but each of many matches can read to its end, as in `a*b|a`.
_SECONDS = 0.5
_SECONDS_FOR_A_CHARACTER = 2e-5
_GROUP = "entity"


class UserPattern:
    """Finds a pattern's matches, or within each the group named `entity` if it has one."""

    def __init__(self, pattern: Pattern) -> None:
        self._name = f"the pattern {pattern.regex!r:.80} of {pattern.label}"
        options = re2.Options()
        options.log_errors = False
        options.case_sensitive = not pattern.ignore_case
        try:
            self._compiled = re2.compile(encodable(pattern.regex), options)
        except re2.error as error:
            remedy = "Put a backslash before a sign that is meant as it stands."
            if re2.search(r"\(\?<?[=!]|\\[1-9]", encodable(pattern.regex)):
                remedy = (
                    "RE2 has no lookaround or backreference: mark the part to report as "
                    f"(?P<{_GROUP}>...)."
                )
            cause = error.args[0].decode(errors="replace")
            raise InputError(f"{self._name} is not RE2 syntax ({cause}). {remedy}") from None
        if "\b" in pattern.regex:
            raise InputError(
                f"{self._name} holds a backspace, as YAML reads \\b in double quotes. Put the "
                "pattern in single quotes."
            )
        if self._compiled.search(""):
            raise InputError(f"{self._name} matches an empty text. Use + where it has * or ?.")
        self._group = self._compiled.groupindex.get(_GROUP, 0)

    def __call__(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each match, or raise SlowPatternError past a time limit."""
        allowed = _SECONDS + _SECONDS_FOR_A_CHARACTER * len(text)
        deadline = time.thread_time() + allowed
        for match in self._compiled.finditer(encodable(text)):
            if time.thread_time() > deadline:
                raise SlowPatternError(
                    f"{self._name} took over {allowed:.1f} s on a text of {len(text)} characters. "
                    "Bound its repeats, as in {1,50} for +."
                )
            start, end = match.span(self._group)
            if start < end:
                yield start, end
