"""Check and time surespan on a machine's GPU, with no network and nothing installed there.

    python benchmarks/gpu.py --wheels .wheels --fetch-for 3.12   # beforehand, with a network
    python benchmarks/gpu.py --wheels .wheels --out gpu.md       # on the machine with the GPU

Where surespan is installed with [train,webgpu], leave --wheels out. This file uses only the
standard library, and `gpu_steps.py` does the work. It exits with 1 if any step fails.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import zipfile
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).resolve().parent
WHEELS = HERE / "gpu-wheels.txt"
# Too large to bring along. What they depend on is taken to be there too.
EXPECTED = ("torch", "transformers", "onnxruntime", "onnx", "scipy")
# pip takes a wheel only for a version of glibc that is named.
PLATFORMS = ["manylinux2014_x86_64", *(f"manylinux_2_{minor}_x86_64" for minor in range(17, 29))]


def fetch(folder: Path, python_version: str) -> int:
    """Download the wheels for a Linux machine on x86 that has this version of Python."""
    if any(folder.glob("*.whl")):
        sys.exit(f"{folder} has wheels already, and two versions of one would mix. Empty it.")
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder]
    command += ["--only-binary=:all:", "--python-version", python_version]
    command += [f"--platform={platform}" for platform in PLATFORMS]
    command += ["--requirement", WHEELS, "--constraint", HERE.parent / "constraints.txt"]
    if code := subprocess.run(command).returncode:
        return code
    wheels = list(folder.glob("*.whl"))
    size = sum(wheel.stat().st_size for wheel in wheels)
    print(f"{folder} has {len(wheels)} wheels, of {size / 1e6:.0f} MB in all.")
    return 0


def run(wheels: Path | None, out: Path) -> int:
    """Run the steps in another process, which finds the wheels before the machine's packages."""
    missing = [name for name in EXPECTED if not find_spec(name)]
    if wheels:
        carried = [wheel.name.partition("-")[0] for wheel in wheels.glob("*.whl")]
        if not carried:
            sys.exit(f"{wheels} has no wheels. Download them first, with --fetch-for.")
        missing = [name for name in missing if name not in carried]
    if missing:
        sys.exit(f"This Python lacks {', '.join(missing)}. Install that, or add it to the wheels.")

    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"HF_HUB_OFFLINE": "1"}
        _prepend(environment, "PYTHONPATH", HERE.parent)
        if wheels:
            for wheel in wheels.glob("*.whl"):
                with zipfile.ZipFile(wheel) as archive:
                    archive.extractall(Path(scratch, "site"))
            _prepend(environment, "PYTHONPATH", Path(scratch, "site"))
            # A machine with no Vulkan loader can be given the libraries beside the wheels.
            _prepend(environment, "LD_LIBRARY_PATH", wheels.resolve())
        steps = [sys.executable, "-P", HERE / "gpu_steps.py", Path(scratch, "models"), out]
        return subprocess.run(steps, env=environment).returncode


def _prepend(environment: dict[str, str], name: str, folder: Path) -> None:
    environment[name] = os.pathsep.join(filter(None, [str(folder), environment.get(name)]))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--wheels", type=Path, help="The folder of the wheels.")
    parser.add_argument("--fetch-for", metavar="PYTHON", help="Only download them, for 3.12, say.")
    parser.add_argument("--out", type=Path, default=Path("gpu.md"), help="The Markdown to write.")
    arguments = parser.parse_args()
    if not arguments.fetch_for:
        return run(arguments.wheels, arguments.out)
    if not arguments.wheels:
        parser.error("--fetch-for needs a folder. Name it with --wheels.")
    return fetch(arguments.wheels, arguments.fetch_for)


if __name__ == "__main__":
    sys.exit(main())
