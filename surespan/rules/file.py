"""A rules file, and the name lists that it points to."""

import csv
import logging
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from surespan.config import Config, ShellPath, as_list, validated
from surespan.errors import InputError
from surespan.io.files import check_readable
from surespan.io.text import SAVE_AS_UTF_8, open_input, read_text, split_lines
from surespan.records import Record

logger = logging.getLogger(__name__)

Builtin = Literal["EMAIL", "PHONE", "URL", "IP_ADDRESS", "IBAN", "CREDIT_CARD"]
# A comma would part it in `--labels`.
Label = Annotated[str, Field(pattern=r"^[^\s,]+$")]


class Pattern(Record):
    label: Label
    regex: str
    ignore_case: bool = False


class Terms(Record):
    """Terms that are written out, or in a file, or both."""

    terms: list[str] = Field(default_factory=list)
    file: ShellPath | None = None
    ignore_case: bool = False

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
        return self

    def with_file_read(self, folder: Path) -> Self:
        if self.file is None:
            return self
        terms = [*self.terms, *_read_terms(folder / self.file)]
        return self.model_copy(update={"terms": terms, "file": None})


class NameList(Terms):
    label: Label


class Never(Terms):
    # None is every label.
    label: Label | None = None


class RulesFile(Record):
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
    files = [path.parent / own.file for own in (*rules.lists, *rules.never) if own.file]
    lists = [own.with_file_read(path.parent) for own in rules.lists]
    never = [own.with_file_read(path.parent) for own in rules.never]
    return rules.model_copy(update={"lists": lists, "never": never}), [path, *files]


def _read_terms(path: Path) -> list[str]:
    """A term on each line. A table of several columns would match nothing, and so is refused."""
    check_readable(path)
    with open_input(path) as file:
        text, guess = read_text(file, None, SAVE_AS_UTF_8)
    if guess:
        logger.warning("%s: %s. If that is wrong, save it as UTF-8.", path, guess)
    terms = []
    is_csv = path.suffix.lower() == ".csv"
    for number, line in split_lines(text):
        cells = line.split("\t")
        if is_csv:
            cells = next(csv.reader([line], delimiter=";" if ";" in line else ","))
        cells = [cell for cell in cells if cell.strip()]
        if len(cells) > 1:
            raise InputError(
                f"{path}, line {number}: {len(cells)} columns, and a list has one term on each "
                "line. Save the column of names alone."
            )
        terms += cells
    if not terms:
        raise InputError(f"the list {path} is empty. Write one term on each line.")
    return terms
