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
# WordNet's rules for regular endings, by part of speech, as "ending:replacement".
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
    if named:
        places = [Path(named).expanduser()]
    else:
        places = [Path(folder).expanduser() for folder in _USUAL_FOLDERS]
    for place in places:
        if (place / "data.noun").is_file():
            return place
    raise InputError(
        f"sr needs WordNet, which is not in {', '.join(map(str, places))}. {_HOW_TO_GET}"
    )


class WordNet:
    """Looks up a word's synonyms.

    Args:
        synsets: Each set of synonyms, as its part of speech and its lemmas.
        irregular: The base forms of each irregular (part of speech, form).
    """

    def __init__(
        self,
        synsets: Iterable[tuple[str, list[str]]],
        irregular: dict[tuple[str, str], list[str]] | None = None,
    ) -> None:
        self._irregular = irregular or {}
        self._synsets: dict[str, dict[str, list[list[str]]]] = defaultdict(dict)
        for part, lemmas in synsets:
            for lemma in lemmas:
                self._synsets[part].setdefault(lemma.lower(), []).append(lemmas)

    @classmethod
    def find(cls, path: Path | None = None) -> Self:
        """Read the WordNet that `locate_wordnet` finds for `path`."""
        place = locate_wordnet(path)
        if place.is_file():
            return cls(_tab_synsets(place))
        return cls(_database_synsets(place), _irregular_forms(place))

    def synonyms(self, word: str) -> list[str]:
        """List the other lemmas of every sense of the word or its base forms, in a fixed order."""
        word = word.lower()
        forms = {word}
        found = set()
        for part, synsets in self._synsets.items():
            for base in [word, *self._base_forms(word, part)]:
                for lemmas in synsets.get(base, ()):
                    forms.add(base)
                    found.update(lemmas)
        return sorted(lemma for lemma in found if lemma.lower() not in forms)

    def _base_forms(self, word: str, part: str) -> list[str]:
        if (part, word) in self._irregular:
            return self._irregular[part, word]
        forms = []
        for rule in _ENDINGS.get(part, "").split():
            ending, replacement = rule.split(":")
            if word.endswith(ending):
                forms.append(word.removesuffix(ending) + replacement)
        return forms


def _irregular_forms(folder: Path) -> dict[tuple[str, str], list[str]]:
    """Read files such as `verb.exc`, whose lines have a form and then its base forms."""
    irregular = {}
    for path in folder.glob("*.exc"):
        for _, line in read_utf8_lines(path):
            words = line.split()
            if words:
                irregular[path.stem, words[0]] = words[1:]
    return irregular


def _database_synsets(folder: Path) -> Iterator[tuple[str, list[str]]]:
    for part in _ENDINGS:
        for lemmas in _data_synsets(folder / f"data.{part}"):
            yield part, lemmas


def _data_synsets(path: Path) -> Iterator[list[str]]:
    """Read lines of an offset, a file number, a type, a count in hex, then lemmas with ids."""
    for number, line in read_utf8_lines(path):
        # The licence at the top is indented.
        if not line.strip() or line.startswith(" "):
            continue
        fields = line.split(" ")
        try:
            count = int(fields[3], 16)
        except (IndexError, ValueError):
            raise InputError(
                f"{path}, line {number}: {line!r:.60} is not a WordNet synset. {_HOW_TO_GET}"
            ) from None
        lemmas = fields[4 : 4 + 2 * count : 2]
        yield _with_spaces(_POSITION_MARK.sub("", lemma) for lemma in lemmas)


def _tab_synsets(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Read lines of a synset, a kind such as `jpn:lemma`, and a value."""
    synsets: dict[str, list[str]] = defaultdict(list)
    for _, line in read_utf8_lines(path):
        fields = line.split("\t")
        if len(fields) > 2 and fields[1].endswith("lemma") and not line.startswith("#"):
            synsets[fields[0]].append(fields[2])
    if not synsets:
        raise InputError(f"{path} has no line of synset, `lemma` and word. {_HOW_TO_GET}")
    for lemmas in synsets.values():
        # The English endings are not for another language, so these get no part of speech.
        yield "", _with_spaces(lemmas)


def _with_spaces(lemmas: Iterable[str]) -> list[str]:
    """Write underscores as spaces, and leave out any lemma that is then empty."""
    spelt = []
    for lemma in lemmas:
        words = lemma.replace("_", " ").strip()
        if words:
            spelt.append(words)
    return spelt
