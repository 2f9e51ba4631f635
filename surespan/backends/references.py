"""Stored inputs and logits that show whether a model still computes what it did when it was made.

A file hash cannot show that: another version of a library may read the same files differently.
"""

import math
from collections.abc import Sequence

import numpy as np

from surespan.artifacts.manifest import Manifest
from surespan.artifacts.stages import Reference
from surespan.backends.backend import Backend
from surespan.backends.base import Logits, Stage
from surespan.text.encoder import Encoder

# fp32 arithmetic in another order moves logits by about 1e-5.
LOGIT_TOLERANCE = 2e-3
# Other hardware rounds int8 and fp16 otherwise than the gate's did.
_ROUNDED_TOLERANCE = 0.2

PROBE_TEXTS = (
    "Oslo",
    "Ingrid Halvorsen left Lufthansa for a job in New York.",
    "On Tuesday the European Commission asked Tomas Okafor, a Nigerian economist who taught in "
    "Kyoto and Buenos Aires, to explain why Toyota, Nokia and the World Bank had disagreed about "
    "the 2019 figures for Kenya, and whether the Danish and Brazilian delegates, who arrived late "
    "from Geneva after a storm closed the airport, could still vote before the Olympic Games.",
)


def make_references(encoder: Encoder, backend: Backend) -> list[Reference]:
    """Run the probe texts one by one, and return their pieces and logits to store."""
    references = []
    for text in PROBE_TEXTS:
        row = encoder.encode(text)[0].windows[0].pieces
        [logits] = backend.run_batch([row]).logits
        references.append(Reference(pieces=row, logits=logits.astype(np.float64).round(5).tolist()))
    return references


def reference_gap(manifest: Manifest, backend: Backend) -> float:
    """Return the largest change in any reference logit, over the stages that a row can reach."""
    if backend.stage_count != len(manifest.stages):
        return math.inf
    gaps = []
    for index in range(len(backend.stages)):
        references = manifest.references_of(index)
        expected = [np.array(reference.logits, dtype=np.float32) for reference in references]
        found = backend.answered_by(index).run([reference.pieces for reference in references])
        gaps.append(largest_gap(expected, found.logits))
    return max(gaps)


def reference_limit(manifest: Manifest, precision: str) -> float:
    """Return the largest allowed gap. It has twice the gate's, as hardware rounds differently."""
    if precision == "fp32":
        return LOGIT_TOLERANCE
    gate = manifest.parity.get(precision)
    if gate is None or gate.reference_gap is None:
        return _ROUNDED_TOLERANCE
    return _ROUNDED_TOLERANCE + 2 * gate.reference_gap


def padding_changes_logits(references: Sequence[Reference], stage: Stage) -> bool:
    """Tell whether a row's logits differ between running alone and in a padded batch.

    A few architectures let padding leak in. And rounding to int8 or fp16 magnifies a last-bit
    difference in attention, so on a CPU those graphs must show none, which depends on its kernels.
    """
    if stage.precision == "fp32":
        tolerance = LOGIT_TOLERANCE
    elif stage.is_gpu:
        tolerance = _ROUNDED_TOLERANCE
    else:
        tolerance = 0
    longest = max((reference.pieces for reference in references), key=len, default=[0])
    rows = [longest[:length] for length in (3, 12, 21, 40)]
    backend = Backend(stage)
    # The last row is there to give the others their padding.
    alone = [backend.run_batch([row]).logits[0] for row in rows[:-1]]
    padded = backend.run_batch(rows).logits[:-1]
    return largest_gap(alone, padded) > tolerance


def largest_gap(expected: Sequence[Logits], found: Sequence[Logits]) -> float:
    """Return the largest difference between two lists of logits; infinite if their shapes do."""
    if len(expected) != len(found):
        return math.inf
    gaps = []
    for expected_logits, found_logits in zip(expected, found, strict=True):
        if expected_logits.shape != found_logits.shape:
            return math.inf
        gaps.append(float(np.abs(expected_logits - found_logits).max()))
    return max(gaps, default=0.0)
