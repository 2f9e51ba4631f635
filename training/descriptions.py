"""What labels mean, in words that a pretrained encoder knows."""

import re
from collections.abc import Collection, Mapping

from surespan.errors import InputError

# Each is read before every sentence, so they are short. The keys are the usual spellings.
_KNOWN = {
    ("per", "pers", "person"): ("person", "names of people"),
    ("loc", "location"): ("location", "countries, cities and other places"),
    ("org", "organization", "organisation"): ("organization", "companies, teams and institutions"),
    ("misc",): ("miscellaneous", "nationalities, events and products"),
    ("gpe",): ("country", "states, cities and provinces"),
    ("norp",): ("nationality", "national, religious and political groups"),
    ("fac",): ("facility", "buildings, roads and airports"),
    ("corp", "corporation"): ("corporation", "companies and brands"),
    ("grp", "group"): ("group", "teams, bands and parties"),
    ("prod", "product"): ("product", "goods, devices and software"),
    ("cw", "creative work", "work of art"): ("title", "books, films and songs"),
}


def name_of(label: str) -> str:
    """Return a word for the label: "person" for PER, and "drug name" for DRUG_NAME."""
    return _meaning(label)[0]


def describe_labels(labels: Collection[str], given: Mapping[str, str]) -> dict[str, str]:
    """Return the MRC head's question for each label, in the labels' alphabetical order.

    Args:
        labels: Those of the training data.
        given: The user's descriptions, by label. The other labels get a default.
    """
    unknown = sorted(set(given) - set(labels))
    if unknown:
        raise InputError(
            f"`descriptions` has {unknown[0]!r}, and the training data has no such label. Its "
            f"labels are {', '.join(sorted(labels))}."
        )
    descriptions = {}
    for label in sorted(labels):
        default = ": ".join(_meaning(label))
        descriptions[label] = given.get(label, default)
    return descriptions


def _meaning(label: str) -> tuple[str, ...]:
    """Return a label's name and, if it is a well-known one, what it covers."""
    spelt = re.sub(r"[\s_\-]+", " ", label).strip().lower() or label
    for spellings, meaning in _KNOWN.items():
        if spelt in spellings:
            return meaning
    return (spelt,)
