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
    """A word for the label: "person" for PER, and "drug name" for DRUG_NAME."""
    return _meaning(label)[0]


def describe_labels(labels: Collection[str], given: Mapping[str, str]) -> dict[str, str]:
    """The MRC head's question for each label: the one `given`, or a default."""
    if unknown := sorted(set(given) - set(labels)):
        raise InputError(
            f"`descriptions` has {unknown[0]!r}, and the training data has no such label. Its "
            f"labels are {', '.join(sorted(labels))}."
        )
    return {label: given.get(label, ": ".join(_meaning(label))) for label in sorted(labels)}


def _meaning(label: str) -> tuple[str, ...]:
    spelt = re.sub(r"[\s_\-]+", " ", label).strip().lower() or label
    return next((meaning for keys, meaning in _KNOWN.items() if spelt in keys), (spelt,))
