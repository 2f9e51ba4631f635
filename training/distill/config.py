"""Everything that decides a student. Importing it does not import PyTorch."""

from pydantic import Field

from surespan.records import Record

DEFAULT_STUDENT = "sentence-transformers/all-MiniLM-L6-v2"


class DistillConfig(Record):
    """The keys of `distill --set`, which the manual describes."""

    sentences: int = Field(default=100_000, ge=1)
    copies: int = Field(default=30, ge=0)
    epochs: int = Field(default=3, ge=1)
    lr: float | None = Field(default=None, gt=0)
    batch_size: int = Field(default=48, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**32)
    mixed_precision: bool = True
    checkpoint_minutes: float = Field(default=5, ge=0)
