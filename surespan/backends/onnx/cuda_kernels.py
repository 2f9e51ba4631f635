"""Which GPUs ONNX Runtime's CUDA provider has kernels for, as `cuobjdump --list-elf` shows them.

The list differs between releases and between Linux and Windows, and no API gives it.
"""

import mmap
import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import onnxruntime

# nvcc packs each source file's code as a fat binary: this header, its size, and then its images.
_FAT_BINARY = struct.pack("<IHH", 0xBA55ED50, 1, 16)
_SIZE = struct.Struct("<Q")
# An image's kind, the sizes of its header and of its code, its architecture and its flags.
_IMAGE = struct.Struct("<H2xIQ12xI8xQ")
_PTX = 1
_FOR_ONE_ARCHITECTURE = 0x100000
_FOR_ONE_FAMILY = 0x200000


class Target(NamedTuple):
    """A compute capability that kernels were compiled for."""

    capability: tuple[int, int]
    is_ptx: bool = False
    flags: int = 0

    def runs_on(self, capability: tuple[int, ...]) -> bool:
        if self.flags & _FOR_ONE_ARCHITECTURE:
            return capability == self.capability
        if self.is_ptx and not self.flags & _FOR_ONE_FAMILY:
            # The driver compiles it for any later card.
            return capability >= self.capability
        return capability[0] == self.capability[0] and capability >= self.capability


@cache
def installed_targets() -> list[Target]:
    """Return the targets of the installed provider, or none if they cannot be read."""
    folder = Path(onnxruntime.__file__).parent / "capi"
    library = next(folder.glob("*onnxruntime_providers_cuda.*"), None)
    if library is None:
        return []
    return read_targets(library)


def read_targets(library: Path) -> list[Target]:
    """Return the targets of a library's general kernels. Special ones are built for fewer."""
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as code:
        return max(_fat_binaries(code), key=len, default=[])


def _fat_binaries(code: mmap.mmap) -> Iterator[list[Target]]:
    position = 0
    while (start := code.find(_FAT_BINARY, position)) >= 0:
        [size] = _SIZE.unpack_from(code, start + len(_FAT_BINARY))
        position = start + len(_FAT_BINARY) + _SIZE.size
        end = min(position + size, len(code) - _IMAGE.size)
        targets = []
        while position < end:
            kind, header_size, code_size, architecture, flags = _IMAGE.unpack_from(code, position)
            targets.append(Target(divmod(architecture, 10), kind == _PTX, flags))
            position += max(header_size, _IMAGE.size) + code_size
        yield targets
