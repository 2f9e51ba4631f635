"""A model's calibration as a small file, for those who do not hold the data behind it."""

from pathlib import Path

from pydantic import Field

from surespan.confidence import Calibration
from surespan.confidence.efforts import AtEffort, Effort
from surespan.confidence.masking import Masking
from surespan.confidence.profile import Profile
from surespan.errors import InputError
from surespan.io.outputs import OutputKind
from surespan.io.stored import Stored
from surespan.records import BaseCheckpoint, Fingerprint
from surespan.tags import ContextRule, Scheme
from surespan.text.case import CaseRule
from surespan.text.sentences import SentenceRule
from surespan.text.windows import WindowShape
from surespan.text.words import WordRule

# In bytes. A larger file is not read to see whether it is one.
_LARGEST = 100_000_000


class Preset(Stored):
    """The fitted numbers, the rules that they hold under, and the weights that they belong to."""

    remedy = "Write it again with `calibrate --save-preset`."

    format_version: int = 3
    base_model: BaseCheckpoint
    weights_sha256: str
    tags: list[str]
    scheme: Scheme | None
    sentence_rule: SentenceRule
    word_rule: WordRule
    case_rule: CaseRule | None = None
    context_rule: ContextRule | None = None
    window: WindowShape
    calibration: Calibration
    near_misses: Calibration | None = None
    masking: Masking | None = None
    data: Fingerprint
    profiles: list[Profile] = Field(default_factory=list)
    efforts: dict[Effort, AtEffort] = Field(default_factory=dict)


def _is_preset(path: Path) -> bool:
    if path.stat().st_size > _LARGEST:
        return False
    try:
        Preset.read(path)
    except InputError:
        return False
    return True


PRESET = OutputKind("a preset", _is_preset)
