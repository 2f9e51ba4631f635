"""Tag schemes. BILOU is IOBES under other letters, and is read as such."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from surespan.errors import InputError

Scheme = Literal["iob1", "iob2", "iobes", "io"]
# How the tags of other mentions bear on a word's. See heads/context.py.
ContextRule = Literal["mentions/1"]
# An entity's first word, its last word + 1, and its label.
Chunk = tuple[int, int, str]

_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
_USUAL_SPELLING = re.compile(r"(?P<role>[BIMELSU])-(?P<label>.+)")
PREFIXED = re.compile(r"(?P<role>[BIMELSU])[-_](?P<label>.+)", re.IGNORECASE)
_SPELLINGS = (
    PREFIXED,
    re.compile(r"(?P<label>.+)[-_](?P<role>[BIMELSU])", re.IGNORECASE),
)
_FILLER = re.compile(r"\[\w+\]|</?\w+>|X|_|PAD|UNK|START|STOP|-100|", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Tag:
    """A role (B, I, E, S or O) and a label, which is empty for O."""

    role: str
    label: str = ""


OUTSIDE = Tag("O")


def parse_tag(name: str) -> Tag | None:
    """Read `O` or a name such as `B-PER`; None for anything else."""
    if name == "O":
        return OUTSIDE
    return _spelt(name, _USUAL_SPELLING)


def _spelt(name: str, spelling: re.Pattern[str]) -> Tag | None:
    match = spelling.fullmatch(name)
    if match is None:
        return None
    return Tag(_ROLES[match["role"].upper()], match["label"])


def chunks(tags: Sequence[Tag]) -> list[Chunk]:
    """Find a sentence's entities, as conlleval does.

    Args:
        tags: One for each word, in any scheme.
    """
    found: list[Chunk] = []
    previous = OUTSIDE
    for index, tag in enumerate(tags):
        if continues(previous, tag):
            found[-1] = (found[-1][0], index + 1, tag.label)
        elif tag.role != "O":
            found.append((index, index + 1, tag.label))
        previous = tag
    return found


def continues(previous: Tag, tag: Tag) -> bool:
    """Tell whether a word belongs to the entity of the word before it."""
    return previous.role in "BI" and tag.role in "IE" and previous.label == tag.label


def may_follow(previous: Tag, tag: Tag, scheme: Scheme) -> bool:
    """Tell whether a scheme allows one tag after another.

    Args:
        previous, tag: The tags of two neighbouring words. The edges of a sentence count as O.
        scheme: Whose constraint applies.
    """
    if scheme == "iob2":
        return tag.role != "I" or continues(previous, tag)
    if scheme == "iob1":
        return tag.role != "B" or previous.label == tag.label
    if scheme == "iobes" and (previous.role in "BI" or tag.role in "IE"):
        return continues(previous, tag)
    return True


def tag_entity(length: int, label: str, previous: Tag, scheme: Scheme) -> list[Tag]:
    """Return the tags of an entity's words.

    Args:
        length: The number of its words.
        label: Its label.
        previous: The tag of the word before it, which matters to IOB1.
        scheme: The scheme to write.
    """
    if scheme == "iobes" and length == 1:
        roles = "S"
    elif scheme == "iobes":
        roles = "B" + "I" * (length - 2) + "E"
    elif scheme == "iob2" or (scheme == "iob1" and previous.label == label):
        roles = "B" + "I" * (length - 1)
    else:
        roles = "I" * length
    return [Tag(role, label) for role in roles]


def is_person(label: str) -> bool:
    return label.lower() in ("per", "pers", "person")


def iob2_names(labels: Iterable[str]) -> list[str]:
    """Return the names of a tagger's outputs: O, then B- and I- for each label in sorted order."""
    names = ["O"]
    for label in sorted(labels):
        names += [f"B-{label}", f"I-{label}"]
    return names


def read_model_tags(names: Sequence[str]) -> list[Tag | None]:
    """Read a model's outputs as tags. None marks a filler, such as `[PAD]`, that is never decoded.

    Args:
        names: The names of its outputs, in order.

    Raises:
        InputError: There is no "O", or the other names do not share one spelling.
    """
    entity_names = []
    for name in names:
        if name != "O" and not _FILLER.fullmatch(name):
            entity_names.append(name)
    meanings = _in_one_spelling(entity_names)
    if "O" not in names or not meanings:
        shown = sorted(names, key=lambda name: parse_tag(name) is not None)[:6]
        raise InputError(
            f"the model has outputs named {', '.join(shown)}, but an entity tagger needs 'O' and "
            "tags in one form, such as 'B-PER'. Set id2label in its config.json, or use another "
            "model."
        )
    meanings["O"] = OUTSIDE
    return [meanings.get(name) for name in names]


def _in_one_spelling(names: Sequence[str]) -> dict[str, Tag | None]:
    """Read all names as B-PER, all as PER-B, or all as bare labels. Empty if they are mixed."""
    for spelling in _SPELLINGS:
        meanings = {name: _spelt(name, spelling) for name in names}
        if all(meanings.values()):
            return meanings
    if any(map(parse_tag, names)):
        return {}
    return {name: Tag("I", name) for name in names}


def tag_labels(names: Sequence[str]) -> list[str]:
    """Return the label of each of a model's outputs, which is empty for O and for a filler."""
    return [tag.label if tag else "" for tag in read_model_tags(names)]


def model_labels(names: Sequence[str]) -> list[str]:
    """Return the sorted labels of a model whose outputs have these names."""
    return sorted({tag.label for tag in _entity_tags(names)})


def _entity_tags(names: Sequence[str]) -> list[Tag]:
    return [tag for tag in read_model_tags(names) if tag and tag.label]


def possible_schemes(names: Sequence[str]) -> list[Scheme]:
    """Return the schemes that a model could follow. Names cannot tell IOB1 from IOB2.

    Args:
        names: The names of its outputs, in order.
    """
    tags = _entity_tags(names)
    roles = {tag.role for tag in tags}
    if roles & {"E", "S"}:
        if "B" not in roles or "E" not in roles:
            raise InputError(
                f"the model's tags ({', '.join(names[:6])}) follow none of IOB1, IOB2, IOBES, "
                "BILOU and IO. Use a model that follows one of them."
            )
        return ["iobes"]
    if "B" not in roles:
        return ["io"]
    if all(Tag("B", tag.label) in tags for tag in tags):
        return ["iob2", "iob1"]
    return ["iob1"]
