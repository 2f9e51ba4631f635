"""Name lists as people save them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surespan import Entity, InputError
from surespan.rules import Rules
from surespan.rules.typed_lists import typed_terms
from tests.support import short

NAMES = ["Maria Keller", "Sean O'Neil", "Ann Lee"]
TEXT = "Name: Maria Keller, a customer, met Sean O'Neil and Ann Lee in Leeds on day 1."


@pytest.fixture
def listed(rules, tmp_path):
    def make(name, content, **settings):
        (tmp_path / name).write_bytes(content.encode())
        return rules(lists=[{"label": "PER", "file": name, **settings}])

    return make


def found(rules, text=TEXT):
    return [entity.text for entity in rules.apply(text, [])]


def lines(layout):
    return "".join(layout.format(n=n, name=name) + "\n" for n, name in enumerate(NAMES, start=1))


@pytest.mark.parametrize(
    "content",
    [
        *map(lines, ['"{name}"', "'{name}'", "“{name}”", '"{name}",', "{name},", "{name};"]),
        *map(lines, ["- {name}", "* {name}", "•\t{name}", "-{name}", '- "{name}"', "- [ ] {name}"]),
        *map(lines, ["{n}. {name}", "{n}) {name}", "({n}) {name}", "{n}.\t{name}", "{n} {name}"]),
        *map(
            lines, ["a) {name}", "* **{name}**", "{name} <a@b.co>", "{name}  # HR", "{name} (HR)"]
        ),
        "name\n" + lines("{name}"),
        "| Name |\n|---|\n" + lines("| {name} |"),
        "(7) Maria Keller\n3.Sean O'Neil\nAnn Lee",
        "Ann Lee, Sean O'Neil and Maria Keller.",
        "# Customers\n\nNames:\n" + lines("  - {name}"),
        *(separator.join(NAMES) for separator in (", ", ",", "; ", " | ", "、", "\t")),
        "Customers: Maria Keller, Sean O'Neil, and Ann Lee\n",
        "Maria Keller, Sean O'Neil,\r\nAnn Lee\r\n",
        '"Keller, Maria", Sean O\'Neil, "Lee, Ann"',
        "Keller, Maria; O'Neil, Sean; Lee, Ann",
        "Keller, Maria\nO'Neil, Sean, Jr.\nLEE, ANN\n",
        "Keller, Maria\nvan Dijk, Anna Lena\nO'Neil, Sean\nde la Cruz, Juan Luis\nLee, Ann",
        json.dumps(NAMES)[1:-1],
        repr(NAMES),
        json.dumps(NAMES),
        json.dumps(NAMES, indent=2),
        json.dumps({"names": NAMES}),
        json.dumps([{"name": name} for name in NAMES]),
    ],
    ids=short,
)
def test_a_list_is_read_however_it_is_typed(listed, content):
    assert found(listed("names.txt", content)) == NAMES


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("a.csv", "Name\n" + lines("{name}"), None),
        ("a.csv", '\ufeff"customer"\r\n' + lines('"{name}"\r'), None),
        ("a.tsv", "customer\n" + lines("{name}"), None),
        ("a.csv", lines("{name}"), None),
        ("a.csv", "Sales report\n\nname\n" + lines("{name}"), None),
        ("a.csv", "Leeds\n" + lines("{name}"), "Leeds"),
        ("a.csv", "Clients\n\nid;Name;city\n" + lines("{n};{name};Leeds"), "name"),
        ("a.json", json.dumps({"all": [{"name": n, "city": "Leeds"} for n in NAMES]}), "name"),
    ],
    ids=short,
)
def test_a_tables_header_and_other_columns_are_no_terms(listed, name, content, column):
    assert found(listed(name, content, column=column)) == NAMES


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,name\n" + lines("{n},{name}"), r"2 columns, \['id', 'name'\].*`column`"),
        ("a.csv", "Mandant\n" + lines("{name}"), "'Mandant'.*If it is the header"),
        ("a.csv", '"Maria Keller\nAnn Lee"\n', "line 1: a quote is not closed"),
        ("a.csv", "name\n", "is empty"),
        ("a.txt", r"{\rtf1 Ann Lee\par}", "is RTF"),
        ("a.txt", lines("{name}, Leeds, UK"), "line 1: .* one term, 3 terms or a table's row"),
        ("a.txt", lines("{name}\tLeeds"), "line 1: .* a table's row"),
        ("a.json", '[{"name": "Ann", "city": "Leeds"}]', r"\['name', 'city'\].*`column`"),
        ("a.json", '["Ann", 7]', "record 2: 7 is no text"),
        ("a.json", '["Ann", "Bob', "not valid JSON"),
    ],
    ids=short,
)
def test_a_list_in_doubt_is_refused_with_the_cause(listed, name, content, message):
    with pytest.raises(InputError, match=message):
        listed(name, content)


def test_a_terms_own_numbers_commas_and_quotes_stay(listed):
    terms = [
        "1. FC Köln",
        "Acme, Inc.",
        "Hale, Dunn, Moss & Co",
        "3M",
        "'t Hooft",
        "12 High Street",
    ]
    assert found(listed("a.txt", "\n".join(terms)), " / ".join(terms)) == terms


@pytest.mark.parametrize(
    ("name", "separator", "terms"),
    [
        ("a.txt", "\n", ["(415) 555-2671", "(212) 555-0100"]),
        ("a.txt", ",", ["1001", "1002", "1003"]),
        ("a.csv", "\n", ["Long Term Capital", "No Name Foods"]),
    ],
)
def test_no_part_of_a_term_is_taken_for_a_number_or_a_header(listed, name, separator, terms):
    assert found(listed(name, separator.join(terms)), " / ".join(terms)) == terms


def test_a_list_ignores_case_and_the_order_of_a_name(rules):
    text = "MARIA KELLER, or Keller, Maria, will see Will"
    lists = [
        {"label": "PER", "terms": ["Keller, Maria"]},
        {"label": "PER", "terms": ["Will"], "ignore_case": False},
    ]
    made = rules(lists=lists)
    assert found(made, text) == ["MARIA KELLER", "Keller, Maria", "Will"]
    assert found(Rules.from_json(made.as_json()), text) == found(made, text)


def test_never_spares_only_what_is_written(rules):
    never = rules(never=[{"terms": ["bill", "Keller, Maria"]}])
    entities = [Entity("Bill", "PER", 0, 4, 0.9), Entity("Maria Keller", "PER", 6, 18, 0.9)]
    assert never.apply("Bill, Maria Keller", entities) == entities


@settings(max_examples=150)
@given(st.lists(st.text("Aa1 ,;|.\"'-[]:\t", max_size=12), max_size=4))
def test_any_lines_give_terms_or_an_input_error(texts):
    try:
        terms = typed_terms(list(enumerate(texts, start=1)), "names.txt")
    except InputError as error:
        assert str(error).startswith("names.txt, line ")  # noqa: PT017
    else:
        assert "".join(terms).count("A") <= "".join(texts).count("A")
