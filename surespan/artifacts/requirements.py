"""The requirements of a bento, from the metadata of the installed package."""

import re
from collections.abc import Sequence
from importlib import metadata

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from surespan.errors import check_choice
from surespan.text.mecab import SEGMENTERS, Segmenter

SERVING_EXTRAS = ("gpu", "webgpu", "ja")
# ONNX Runtime leaves their versions open, and the newest may need a newer driver. They are those
# of constraints.txt, which an installed package does not have.
NVIDIA_PINS = (
    "nvidia-cublas==13.1.1.3",
    "nvidia-cuda-nvrtc==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cudnn-cu13==9.20.0.48",
    "nvidia-cufft==12.0.0.61",
    "nvidia-curand==10.4.0.35",
    "nvidia-nvjitlink==13.0.88",
)
# How metadata says that a requirement belongs to an extra. `packaging` cannot take a marker apart.
_OF_AN_EXTRA = re.compile(r'(?:;| and) extra == "([\w\-]+)"$')


def serving_requirements(extras: Sequence[str], *, segmenter: Segmenter | None = None) -> list[str]:
    """List what a server needs, as lines of a requirements file. surespan is not among them.

    A package that is installed here is pinned to its version. Any other keeps its range.

    Args:
        extras: Any of `SERVING_EXTRAS`.
        segmenter: The model's MeCab, if it has one. It is added with its dictionary.
    """
    for extra in extras:
        check_choice("the extra", extra, SERVING_EXTRAS)
    lines = _declared(None)
    if "gpu" in extras:
        [runtime] = _declared("gpu")
        lines.append(runtime)
        for pin in NVIDIA_PINS:
            lines.append(f"{pin}; {Requirement(runtime).marker}")
    if "webgpu" in extras:
        lines += _declared("webgpu")
    if "ja" in extras or segmenter:
        lines += _declared("ja")
    # The other dictionary comes with the extra.
    if segmenter == SEGMENTERS["ipadic"]:
        lines.append("ipadic")
    return [_pinned(line) for line in lines]


def _declared(extra: str | None) -> list[str]:
    """List the requirements that an extra adds, or with None those of the base install."""
    lines = []
    for declared in metadata.requires("surespan") or []:
        line = str(Requirement(declared))
        found = _OF_AN_EXTRA.search(line)
        if found is None and extra is None:
            lines.append(line)
        elif found and found[1] == extra:
            lines.append(line[: found.start()])
    return lines


def _pinned(line: str) -> str:
    requirement = Requirement(line)
    try:
        # Without a local part such as +cpu, which only the builder's index may have.
        installed = Version(metadata.version(requirement.name)).public
    except metadata.PackageNotFoundError:
        return str(requirement)
    # A line for another platform may rule this version out.
    if requirement.specifier.contains(installed, prereleases=True):
        requirement.specifier = SpecifierSet(f"=={installed}")
    return str(requirement)
