"""How much of a file is ever held at once, so that a small archive cannot fill the memory."""

from dataclasses import dataclass

from surespan.errors import InputError


@dataclass
class Limit:
    """The `most` of a `unit` that a `thing` may have, and what a user does about more."""

    thing: str
    most: int
    unit: str
    remedy: str

    def check(self, size: int, place: str) -> None:
        """Raise InputError about `place`, such as "a.csv, line 7", if `size` is too much."""
        if size > self.most:
            raise self.error(place)

    def error(self, place: str) -> InputError:
        rule = f"over {self.most:,} {self.unit}, the limit for {self.thing}"
        return InputError(f"{place}: {rule}. {self.remedy}")


ROW = Limit(
    "a row or a document",
    150_000_000,
    "characters",
    "Split it into shorter texts. If it holds many records, write one on each line.",
)
# A line costs far more memory than its characters do.
CSV_ROW = Limit("a row of CSV", 5_000_000, "lines", "Close its quote, or split the text.")
CORPUS = Limit("a corpus", 1_000_000_000, "characters", "Give a part of it.")
SETTINGS = Limit(
    "settings, with each alias written out",
    10_000_000,
    "characters",
    "Check that it is the right file. A long list of terms goes in a `file` of its own.",
)
STORED = Limit("a file that surespan wrote", 150_000_000, "bytes", "Check the path.")
