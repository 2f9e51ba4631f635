"""Names of people and towns from many countries. Faker's lists supply most of them."""

import json
import re
import zlib
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path

import regex

CASES = Path(__file__).parents[3] / "tests" / "real"
# Faker's locales, or the start of two symbols in names.txt.
ORIGINS = {
    "English": ["en_US", "en_GB", "en_IE", "en_NZ"],
    "German, Dutch and Nordic": ["de_DE", "de_AT", "nl_NL", "sv_SE", "da_DK", "no_NO", "fi_FI"],
    "Romance": ["fr_FR", "it_IT", "es_ES", "es_MX", "pt_BR", "ro_RO"],
    "Slavic": ["cs_CZ", "hr_HR", "sk_SK", "russian"],
    "Arabic, Persian and Turkish": ["arabic", "fr_DZ", "tr_TR"],
    "South Asian": ["en_IN", "en_IN", "en_PK"],
    "East and Southeast Asian": ["east_asian", "east_asian", "id_ID"],
    "African": ["yo_NG", "ig_NG", "en_KE", "sw", "tw_GH", "zu_ZA"],
}
_TOWN_LOCALES = ["de_DE", "de_AT", "de_CH", "en_IN", "pl_PL", "pt_PT", "sv_SE", "id_ID", "hr_HR"]
_PLAIN_NAME = regex.compile(r"\p{Lu}[\p{Latin}' \-]{1,24}")
_HELD_OUT_ONE_IN = 8


def is_held_out(name: str) -> bool:
    """Tell whether a person's name is kept out of training, to measure errors on."""
    return zlib.crc32(name.encode()) % _HELD_OUT_ONE_IN == 0


@cache
def words_of_test_cases() -> frozenset[str]:
    """Return the words of the names that the tests of the built-in model use, in lower case."""
    words: set[str] = set()
    for path in CASES.glob("*.jsonl"):
        for line in path.read_text(encoding="utf-8").splitlines():
            for entity in json.loads(line)["entities"]:
                words.update(re.findall(r"\w{3,}", entity["text"].lower()))
    return frozenset(words - {"llc", "road", "new", "city"})


def has_a_test_name(text: str) -> bool:
    """Tell whether a text must stay out of training, as it has one of `words_of_test_cases`."""
    return not words_of_test_cases().isdisjoint(re.findall(r"\w+", text.lower()))


def people_of(locale: str) -> tuple[list[str], list[str]]:
    """Return a locale's first names and surnames."""
    provider = import_module(f"faker.providers.person.{locale}").Provider
    return _plain(provider.first_names), _plain(provider.last_names)


def towns() -> list[str]:
    names = [place[2] for place in import_module("faker.providers.geo.en_US").Provider.land_coords]
    for locale in _TOWN_LOCALES:
        names += import_module(f"faker.providers.address.{locale}").Provider.cities
    return _plain(names)


def countries() -> list[str]:
    names = import_module("faker.providers.address.en").Provider.countries
    return _plain(names) + ["UK", "USA", "US", "Germany", "India", "China", "France"] * 5


def _plain(names: Iterable[str]) -> list[str]:
    # Sorted, since Faker builds some lists from sets.
    return sorted({name for name in names if _PLAIN_NAME.fullmatch(name)})
