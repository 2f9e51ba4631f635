"""Synonyms from Princeton's WordNet files, or from a tab file of the Open Multilingual Wordnet.

NLTK's reader is no help here: it needs a `lexnames` file, which Debian's package lacks.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from surespan.errors import InputError
from surespan.io.text import read_utf8_lines

_USUAL_FOLDERS = (
    "/usr/share/wordnet",
    "/usr/local/WordNet-3.0/dict",
    "~/nltk_data/corpora/wordnet",
)
_HOW_TO_GET = (
    "Install it (on Debian or Ubuntu: apt-get install wordnet-base), or unpack the database from "
    "wordnet.princeton.edu and set `wordnet` or WNSEARCHDIR to the folder that holds data.noun. "
    "For another language, set `wordnet` to a .tab file of the Open Multilingual Wordnet."
)
# WordNet's own rules for regular endings, by part of speech, as "ending:replacement".
_ENDINGS = {
    "noun": "s: ses:s xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
    "adv": "",
}
_POSITION_MARK = re.compile(r"\((?:a|p|ip)\)$")


def locate_wordnet(path: Path | None) -> Path:
    """Find WordNet at `path`, or else where WNSEARCHDIR says, or else in a usual folder."""
    if path and path.is_file():
        return path
    named = path or os.environ.get("WNSEARCHDIR")
    folders = [named] if named else _USUAL_FOLDERS
    places = [Path(folder).expanduser() for folder in folders]
    for place in places:
        if (place / "data.noun").is_file():
            return place
    raise InputError(
        f"sr needs WordNet, which is not in {', '.join(map(str, places))}. {_HOW_TO_GET}"
    )


class WordNet:
    def __init__(
        self,
        synsets: Iterable[tuple[str, list[str]]],
        irregular: dict[tuple[str, str], list[str]] | None = None,
    ) -> None:
        """`synsets` are (part of speech, lemmas); `irregular` maps (part, form) to base forms."""
        self._irregular = irregular or {}
        self._synsets: dict[str, dict[str, list[list[str]]]] = defaultdict(dict)
        for part, lemmas in synsets:
            for lemma in lemmas:
                self._synsets[part].setdefault(lemma.lower(), []).append(lemmas)

    @classmethod
    def find(cls, path: Path | None = None) -> Self:
        folder = locate_wordnet(path)
        if folder.is_file():
            return cls(_tab_synsets(folder))
        irregular: dict[tuple[str, str], list[str]] = {}
        for exceptions in folder.glob("*.exc"):
            rows = (line.split() for _, line in read_utf8_lines(exceptions))
            irregular |= {(exceptions.stem, row[0]): row[1:] for row in rows if row}
        synsets = (
            (part, lemmas) for part in _ENDINGS for lemmas in _data_synsets(folder / f"data.{part}")
        )
        return cls(synsets, irregular)

    def synonyms(self, word: str) -> list[str]:
        """The other lemmas of every sense of the word or of its base forms, in a fixed order."""
        word = word.lower()
        forms, found = {word}, set()
        for part, synsets in self._synsets.items():
            for base in [word, *self._bases(word, part)]:
                for lemmas in synsets.get(base, ()):
                    forms.add(base)
                    found.update(lemmas)
        return sorted(lemma for lemma in found if lemma.lower() not in forms)

    def _bases(self, word: str, part: str) -> list[str]:
        rules = (rule.split(":") for rule in _ENDINGS.get(part, "").split())
        regular = [word.removesuffix(old) + new for old, new in rules if word.endswith(old)]
        return self._irregular.get((part, word), regular)


def _data_synsets(path: Path) -> Iterator[list[str]]:
    """Read lines of an offset, a file number, a type, a count in hex, then lemmas with ids."""
    for number, line in read_utf8_lines(path):
        if line.strip() and not line.startswith(" "):
            fields = line.split(" ")
            try:
                lemmas = fields[4 : 4 + 2 * int(fields[3], 16) : 2]
            except (IndexError, ValueError):
                raise InputError(
                    f"{path}, line {number}: {line!r:.60} is not a WordNet synset. {_HOW_TO_GET}"
                ) from None
            yield _plain(_POSITION_MARK.sub("", lemma) for lemma in lemmas)


def _tab_synsets(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Read lines of a synset, a kind such as `jpn:lemma`, and a value."""
    synsets: dict[str, list[str]] = defaultdict(list)
    for _, line in read_utf8_lines(path):
        fields = line.split("\t")
        if len(fields) > 2 and fields[1].endswith("lemma") and not line.startswith("#"):
            synsets[fields[0]].append(fields[2])
    if not synsets:
        raise InputError(f"{path} has no line of synset, `lemma` and word. {_HOW_TO_GET}")
    # The English endings are not for another language, so these get no part of speech.
    return (("", _plain(lemmas)) for lemmas in synsets.values())


def _plain(lemmas: Iterable[str]) -> list[str]:
    return list(filter(None, (lemma.replace("_", " ").strip() for lemma in lemmas)))
