"""Stored inputs and logits that show whether a model still computes what it did when it was made.

A file hash cannot show that: another version of a library may read the same files differently.
"""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np

from surespan.artifacts.manifest import Manifest
from surespan.artifacts.stages import Reference
from surespan.backends.backend import Backend
from surespan.backends.base import Logits, Stage
from surespan.confidence.efforts import Routing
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
    """Run the probe texts one by one, and return their pieces and the last stage's logits."""
    return stage_references(encoder, backend)[-1]


def stage_references(encoder: Encoder, backend: Backend) -> list[list[Reference]]:
    """Run the probe texts one by one, and return their pieces and logits for each stage."""
    by_stage: list[list[Reference]] = [[] for _ in range(backend.stage_count)]
    for text in PROBE_TEXTS:
        pieces = encoder.encode(text)[0].windows[0].pieces
        [row] = backend.trace([pieces])
        for references, logits in zip(by_stage, row.logits, strict=True):
            rounded = logits.astype(np.float64).round(5).tolist()
            references.append(Reference(pieces=pieces, logits=rounded))
    return by_stage


def reference_gap(manifest: Manifest, backend: Backend) -> float:
    """Return the largest change in any reference logit, over the stages that a row can reach."""
    if backend.stage_count != len(manifest.stages):
        return math.inf
    reachable = Backend.of(backend.stages, backend.routing)
    by_stage = [manifest.references_of(index) for index in range(reachable.stage_count)]
    # Stages that were added later have other pieces, if the rules for text had changed by then.
    rows = list(dict.fromkeys(tuple(each.pieces) for each in chain.from_iterable(by_stage)))
    traced = dict(zip(rows, reachable.trace(rows), strict=True))
    gaps = []
    for index, references in enumerate(by_stage):
        expected = [np.array(reference.logits, dtype=np.float32) for reference in references]
        found = [traced[tuple(reference.pieces)].logits[index] for reference in references]
        gaps.append(largest_gap(expected, found))
    return max(gaps)


def reference_limit(manifest: Manifest, precision: str) -> float:
    """Return the largest allowed gap. It has twice the gate's, as hardware rounds differently."""
    if precision == "fp32":
        return LOGIT_TOLERANCE
    gate = manifest.parity.get(precision)
    if gate is None or gate.reference_gap is None:
        return _ROUNDED_TOLERANCE
    return _ROUNDED_TOLERANCE + 2 * gate.reference_gap


def settle_padding(references: Sequence[Reference], stages: Sequence[Stage]) -> None:
    """Let the stages of one network pad only if a row's logits are then as they are alone.

    A few architectures let padding leak in. And rounding to int8 or fp16 magnifies a last-bit
    difference in attention, so on a CPU those graphs must show none, which depends on its kernels.
    """
    backend = Backend.of(stages, Routing(threshold=0))
    if backend.precision == "fp32":
        tolerance = LOGIT_TOLERANCE
    elif backend.is_gpu:
        tolerance = _ROUNDED_TOLERANCE
    else:
        tolerance = 0
    longest = max((reference.pieces for reference in references), key=len, default=[0])
    rows = [longest[:length] for length in (3, 12, 21, 40)]
    # The last row is there to give the others their padding.
    alone = [backend.run_batch([row]).logits[0] for row in rows[:-1]]
    padded = backend.run_batch(rows).logits[:-1]
    may_pad = largest_gap(alone, padded) <= tolerance
    for stage in stages:
        stage.may_pad = may_pad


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
