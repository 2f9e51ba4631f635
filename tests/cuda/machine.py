"""A machine with NVIDIA GPUs as far as ONNX Runtime's real CUDA provider can tell.

The libraries in stubs/ show placement, kernel choice, threads and errors, and neither numbers nor
speed. Every logit comes back as 0.
"""

import ctypes.util
import mmap
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import onnxruntime
import pytest

from tests.support import ROOT

PROVIDER = Path(onnxruntime.__file__).parent / "capi" / "libonnxruntime_providers_cuda.so"
# Each library's source, and the start of its functions' names.
_LIBRARIES = {
    "libcuda.so.1": ("driver", "cu[A-Z]"),
    "libcudart.so.13": ("runtime", "(__)?cuda[A-Z]"),
    "libcublas.so.13": ("blas", "cublas(?!Lt)"),
    "libcublasLt.so.13": ("blas", "cublasLt"),
    "libcurand.so.10": ("blas", "curand"),
    "libcudnn.so.9": ("dnn", "cudnn[A-Z]"),
}


def build(folder):
    """Compile each library into a folder of its own. What its source leaves out just succeeds."""
    with PROVIDER.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        names = {name.decode() for name in re.findall(rb"cu\w{3,70}(?=\0)", content)}
    names |= {f"__{name}" for name in names}
    for library, (source, start) in _LIBRARIES.items():
        (folder / library).mkdir(parents=True)
        stubbed = sorted(filter(re.compile(start).match, names))
        rest, versions = folder / "rest.c", folder / "versions"
        lines = [f"__attribute__((weak)) int {stub}() {{ return 0; }}\n" for stub in stubbed]
        rest.write_text("".join(lines))
        versions.write_text(f"{library} {{ global: *; }};")
        linking = f"-Wl,-soname,{library},--version-script,{versions}"
        sources = [Path(__file__).with_name("stubs") / f"{source}.c", rest]
        command = ["cc", "-shared", "-fPIC", linking, *sources, "-o", folder / library / library]
        subprocess.run(command, check=True)
    # ONNX Runtime loads NVIDIA's wheels, which PyPI's torch brings, from beside its own folder.
    (folder / "packages").mkdir()
    (folder / "packages" / "onnxruntime").symlink_to(PROVIDER.parents[1])


@dataclass
class Machine:
    """`settings` are gpus, capability, driver and free_bytes, and `without` names a library."""

    libraries: Path
    folder: Path

    def environment(self, without=None, **settings):
        if without and ctypes.util.find_library(without.removeprefix("lib")):
            pytest.skip(f"the system has {without}, which cannot be taken away")
        path = [self.libraries / name for name in _LIBRARIES if not name.startswith(f"{without}.")]
        (self.folder / "events").touch()
        settings |= {"events": self.folder / "events", "fault": self.folder / "fault"}
        variables = {f"STUB_{name.upper()}": str(value) for name, value in settings.items()}
        packages = {"PYTHONPATH": str(self.libraries / "packages")}
        return variables | packages | {"LD_LIBRARY_PATH": os.pathsep.join(map(str, path))}

    def python(self, *arguments, **settings):
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            env=os.environ | self.environment(**settings),
            cwd=ROOT,
            capture_output=True,
            text=True,
            timeout=300,
        )

    def ruin_a_context(self):
        (self.folder / "fault").touch()

    def events(self, name):
        """Each such event so far, as its process and its value."""
        lines = map(str.split, (self.folder / "events").read_text().splitlines())
        return [(int(pid), int(value)) for event, pid, value in lines if event == name]
