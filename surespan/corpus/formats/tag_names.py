"""A file's tags, read under the one spelling that the whole file follows."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from surespan.corpus.source import Source
from surespan.errors import InputError
from surespan.io.text import read_utf8_lines
from surespan.tags import OUTSIDE, PREFIXED, Tag, parse_tag

_SUFFIXED = re.compile(r"(?P<label>.+)[-_](?P<role>[BIMELSU])")
_BARE_LABEL = re.compile(r"[^\W\d_](.*\w)?")
_UNTYPED = "ENTITY"
_NUMBER = re.compile(r"-?\d+")


def is_tag(name: str) -> bool:
    """Tell whether this has the look of a tag under some spelling. A bare label has not."""
    return name == "O" or bool(PREFIXED.fullmatch(name) or _SUFFIXED.fullmatch(name))


def read_tags(places: Mapping[str, str | int], source: Source) -> dict[str, Tag]:
    """Map each tag as it is written to its meaning, or raise InputError at the first odd one.

    Args:
        places: Where each tag first occurs, in the file's order.
        source: The corpus.
    """
    spellings = _spellings(places, source)
    entity_tags: dict[str, str | int] = {}
    for name, place in places.items():
        if spellings[name] != "O":
            entity_tags.setdefault(spellings[name], place)
    usual = _respelt(list(entity_tags), has_outside="O" in spellings.values())
    if usual and not any(map(is_tag, entity_tags)):
        first = next(iter(entity_tags))
        source.note(entity_tags[first], f"read tags such as {first!r:.40} as {usual[first]!r:.50}")
    tags = {}
    for name, place in places.items():
        if _are_several(name):
            problem = (
                f"{name[:40]!r} is several tags. Give each word a row or an item, and one tag."
            )
            raise source.error(place, problem)
        spelling = spellings[name]
        tag = parse_tag(usual.get(spelling, spelling))
        if tag is None or (tag != OUTSIDE and not tag.label.strip()):
            raise source.error(place, _problem(spelling, source))
        tags[name] = tag
    return tags


def _spellings(places: Mapping[str, str | int], source: Source) -> dict[str, str]:
    """Give numbered tags their names, and a file that is all in lower case its capitals."""
    names = given_names(source.options.tag_names) or _implied_names(places, source)
    spellings = {name: names.get(name, name).strip() for name in places}
    if "o" in spellings.values() and all(name[:1].islower() for name in spellings.values()):
        for name, spelling in spellings.items():
            spellings[name] = spelling[0].upper() + spelling[1:]
    return spellings


def _are_several(name: str) -> bool:
    """Tell whether this is a whole sentence's tags, and not one whose label holds a space."""
    parts = re.split(r"[\s|,]+", name.strip())
    return len(parts) > 1 and all(map(parse_tag, parts))


def _respelt(names: list[str], *, has_outside: bool) -> dict[str, str]:
    """Return each name's usual spelling, if all follow one other convention. A slip does not."""
    if any(map(parse_tag, names)):
        return {}
    if "B" in names and set(names) <= set("BIMELSU"):
        return {name: f"{name}-{_UNTYPED}" for name in names}
    for spelling in (PREFIXED, _SUFFIXED):
        usual = {}
        roles = set()
        for name in names:
            if match := spelling.fullmatch(name):
                usual[name] = _usual(match)
                roles.add(match["role"])
        if usual.keys() == set(names) and len(roles) > 1:
            return usual
    are_bare = all(_BARE_LABEL.fullmatch(name) and not is_tag(name) for name in names)
    if are_bare and has_outside and "o" not in names:
        return {name: f"I-{name}" for name in names}
    return {}


def _usual(match: re.Match[str]) -> str:
    return f"{match['role'].upper()}-{match['label']}"


def _problem(name: str, source: Source) -> str:
    if not name:
        return "the tag is empty. Write 'O' for a word outside every entity."
    match = PREFIXED.fullmatch(name) or _SUFFIXED.fullmatch(name)
    if match and match["label"].strip():
        return f"tag {name!r:.40} is not IOB; did you mean {_usual(match)!r:.40}?"
    if _NUMBER.fullmatch(name):
        slip = "tag '0' is not IOB; did you mean 'O'? If not, " if name == "0" else ""
        return (
            f"{slip}tag {name:.20} is a number with no name. Give the names in order, or a file of "
            f"them: {source.hint('tag_names=O+B-PER+I-PER')}"
        )
    if name == "o":
        return "tag 'o' is not IOB; did you mean 'O'?"
    return (
        f"{name[:40]!r} is not a tag such as 'O' or 'B-PER'. Mend it, or if the tags are "
        f"elsewhere, name their column or field: {source.hint('tag=COLUMN')}"
    )


def _implied_names(places: Mapping[str, str | int], source: Source) -> dict[str, str]:
    """Return names for numbered tags, or another for O, where the corpus leaves no doubt."""
    numbers = []
    others = []
    for name in places:
        if _NUMBER.fullmatch(name):
            numbers.append(name)
        elif name.casefold() == "other":
            others.append(name)
    lacks_outside = len(places) > 1 and not {"O", "o"} & set(places)
    if lacks_outside and numbers == ["0"]:
        source.note(places["0"], "read the tag '0' as 'O'")
        return {"0": "O"}
    if lacks_outside and len(others) == 1:
        source.note(places[others[0]], f"read the tag {others[0]!r} as 'O'")
        return {others[0]: "O"}
    # T-NER's corpora keep them beside their splits.
    beside = source.path.parent / "label.json"
    if numbers and len(numbers) == len(places) and source.path.is_file() and beside.is_file():
        source.note(places[numbers[0]], f"took the names of numbered tags from {beside}")
        return given_names(str(beside))
    return {}


def given_names(given: str | None) -> dict[str, str]:
    """Return the name of each numbered tag.

    Args:
        given: The option `tag_names`: O+B-PER, or a file of lines, a JSON list or an object.
    """
    if given is None:
        return {}
    listed = _listed_names(given)
    names = {}
    if isinstance(listed, dict):
        for key, value in listed.items():
            if _NUMBER.fullmatch(key):
                names[key] = str(value)
            else:
                names[str(value)] = key
        return names
    if isinstance(listed, list):
        # Doccano's export of its labels.
        if all(isinstance(label, dict) and "id" in label for label in listed):
            for label in listed:
                names[str(label["id"])] = str(label.get("text", label["id"]))
            return names
        if not any(isinstance(name, dict) for name in listed):
            return {str(number): str(name) for number, name in enumerate(listed)}
    raise InputError(
        f'{given} does not hold tag names in order or by id. Write them as ["O", "B-PER", "I-PER"] '
        'or as {"1": "PER", "2": "LOC"}.'
    )


def _listed_names(given: str) -> object:
    if "+" in given and not Path(given[:255]).is_file():
        return given.split("+")
    lines = []
    for _, line in read_utf8_lines(Path(given)):
        if line.strip():
            lines.append(line.strip())
    if not given.endswith(".json"):
        return lines
    try:
        return json.loads("\n".join(lines))
    except (ValueError, RecursionError):
        return None
