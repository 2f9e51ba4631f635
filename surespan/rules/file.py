"""A rules file, and the name lists that it points to."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from surespan.config import Config, ShellPath, as_list, validated
from surespan.errors import InputError
from surespan.records import Record
from surespan.rules.lists import read_terms
from surespan.rules.typed_lists import with_bare_names, with_given_name_first

# Yields the start and end of each match of one rule in a text.
Finder = Callable[[str], Iterator[tuple[int, int]]]
# The labels of the built-in detectors. Of two that find the same stretch, the earlier wins.
Builtin = Literal[
    "EMAIL",
    "IBAN",
    "CREDIT_CARD",
    "ID",
    "PHONE",
    "URL",
    "IP_ADDRESS",
    "ADDRESS",
    "DATE",
    "SECRET",
    "USERNAME",
]
# A comma would part it in `--labels`.
Label = Annotated[str, Field(pattern=r"^[^\s,]+$")]


class Pattern(Record):
    """A regular expression in RE2's syntax, and the label of its matches."""

    label: Label
    regex: str
    ignore_case: bool = False


class Terms(Record):
    """Terms that are written out, or in a file, or both."""

    terms: list[str] = Field(default_factory=list)
    file: ShellPath | None = None
    # Where the terms are in a file that is a table, or of JSON objects.
    column: str | None = None
    ignore_case: bool

    @model_validator(mode="before")
    @classmethod
    def _is_no_bare_term(cls, value: object) -> object:
        if isinstance(value, str):
            raise ValueError("write it as {label: PER, terms: [...]}")
        return value

    @model_validator(mode="after")
    def _has_terms(self) -> Self:
        if not (self.terms or self.file):
            raise ValueError("give `terms` or a `file`")
        if self.column and not self.file:
            raise ValueError("`column` is for a `file`")
        return self

    def written_out(self, folder: Path) -> Self:
        """Return a copy with every term in `terms`. A file's path starts from `folder`."""
        if self.file is None:
            return self
        terms = [*self.terms, *read_terms(folder / self.file, self.column)]
        return self.model_copy(update={"terms": terms, "file": None, "column": None})


class NameList(Terms):
    """Terms to report under a label."""

    label: Label
    ignore_case: bool = True

    def written_out(self, folder: Path) -> Self:
        """Return a copy with every term in `terms`, and with the other forms of each name."""
        listed = super().written_out(folder)
        from_file = listed.terms[len(self.terms) :]
        terms = self.terms + with_bare_names(from_file)
        return listed.model_copy(update={"terms": with_given_name_first(terms)})


class Never(Terms):
    """Terms that unmask, and so match only as they are written: `bill` must not spare `Bill`."""

    # None is every label.
    label: Label | None = None
    ignore_case: bool = False


class RulesFile(Record):
    """The keys of a rules file."""

    builtin: Annotated[list[Builtin], BeforeValidator(as_list)] = Field(default_factory=list)
    # The countries whose numbers PHONE finds without a + and a country code.
    phone_regions: Annotated[list[str], BeforeValidator(as_list)] = Field(default=["US"])
    patterns: list[Pattern] = Field(default_factory=list)
    lists: list[NameList] = Field(default_factory=list)
    never: list[Never] = Field(default_factory=list)


def read_rules(path: Path) -> tuple[RulesFile, list[Path]]:
    """Read rules with their lists written out. Also return every file that was read."""
    values = {key: value for key, value in Config(path).values.items() if value is not None}
    rules = validated(RulesFile, values, what=f"rules in {path}")
    if not (rules.builtin or rules.patterns or rules.lists or rules.never):
        raise InputError(f"{path} has no rules. Write one, such as `builtin: [EMAIL]`.")
    folder = path.parent
    files = [path]
    for terms in (*rules.lists, *rules.never):
        if terms.file:
            files.append(folder / terms.file)
    lists = [names.written_out(folder) for names in rules.lists]
    never = [terms.written_out(folder) for terms in rules.never]
    return rules.model_copy(update={"lists": lists, "never": never}), files
