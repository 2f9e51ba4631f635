"""JSON files that name the version of their format, so that a later release can open them."""

import json
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import ValidationError

from surespan.errors import InputError, explain, first_line
from surespan.io.files import check_readable, write_text
from surespan.io.limits import STORED
from surespan.io.text import open_input
from surespan.records import Record


class Stored(Record):
    """A subclass whose format changes raises its own default for `format_version`."""

    # What to do about a damaged file.
    remedy: ClassVar[str]

    format_version: int = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read and validate a file, or raise InputError if it is damaged or from a newer release.

        Args:
            path: A JSON file that this class, or an earlier release's, wrote.
        """
        check_readable(path)
        with open_input(path) as file:
            written = file.read_bytes(STORED)
        try:
            content = json.loads(written)
        except (ValueError, RecursionError) as error:
            problem = f"{path} is not valid JSON ({first_line(error)})"
            raise InputError(f"{problem}. {cls.remedy}") from None
        version = content.get("format_version") if isinstance(content, dict) else None
        if type(version) is not int or version < 1:
            raise InputError(
                f"{path} has format_version {version!r}, not a number from 1. {cls.remedy}"
            )
        newest = cls.model_fields["format_version"].default
        if version > newest:
            raise InputError(
                f"{path} has format_version {version}, and this surespan reads up to {newest}. "
                "Upgrade surespan."
            )
        try:
            stored = cls.model_validate(content)
        except ValidationError as error:
            raise InputError(f"{path} is damaged: {explain(error)}. {cls.remedy}") from None
        cls.check_content(path, content)
        return stored

    @classmethod
    def check_content(cls, path: Path, content: dict[str, Any]) -> None:
        """Let a subclass look at a valid file's values as they were written."""

    def in_newest_format(self) -> Self:
        """Return a copy to write. An older release then says to upgrade, and not "damaged"."""
        newest = type(self).model_fields["format_version"].default
        return self.model_copy(update={"format_version": newest})

    def write(self, path: Path) -> None:
        """Write it in the newest format, whole or not at all."""
        write_text(path, self.in_newest_format().model_dump_json(indent=2) + "\n")
