"""Remembering what was worked out for a word, as most words come again."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_LONGEST, _MOST = 40, 2**15


class Memo(dict[str, T]):
    """A function's results by short string, in bounded memory. Threads may share it.

    `map(memo.__getitem__, words)` runs no Python for a known word.
    """

    def __init__(self, function: Callable[[str], T]) -> None:
        self._function = function

    def __missing__(self, word: str) -> T:
        result = self._function(word)
        if len(word) <= _LONGEST:
            if len(self) >= _MOST:
                self.clear()
            self[word] = result
        return result
