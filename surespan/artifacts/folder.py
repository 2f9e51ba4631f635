"""An artifact's folder: reading it with its hashes checked, and writing it whole or not at all."""

import json
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from surespan.artifacts.lineage import Marks, same_job
from surespan.artifacts.locate import Location
from surespan.artifacts.manifest import MANIFEST, TOKENIZER, Kind, Manifest, checksum_of
from surespan.errors import InputError
from surespan.io.files import atomic_directory, check_writable, sha256_of

# What file browsers leave in any folder that they show.
_LITTER = {".DS_Store", "Thumbs.db"}
# What a model's folder may hold, for one that has no manifest to say.
_WEIGHTS = re.compile(
    r"(model|student|exits|layer\d+)([.\-][\w.\-]+)?\.(onnx|onnx[._]data|safetensors)|"
    r"pytorch_model[\w\-]*\.bin"
)
_BESIDE_WEIGHTS = re.compile(
    r"(vocab|merges)\.txt|(spiece|spm|sentencepiece\.bpe|tokenizer)\.model|[\w.]+\.index\.json|"
    r"(surespan|(student\.)?config|tokenizer(_config)?|vocab|special_tokens_map|added_tokens)\.json"
)
_LIST_OF_NUMBERS = re.compile(r"\[\n[-+\d.e,\s]+\]")


def read_manifest(folder: Path) -> Manifest:
    """Return the folder's manifest, once every file is known to be the one that it describes."""
    manifest = Manifest.read(folder / MANIFEST)
    damaged = f"the {manifest.kind} {folder} is damaged"
    remedy = Manifest.remedy
    if manifest.parity_note and not manifest.refitted_from:
        remedy += " A built-in model is made again once its folder is deleted."
    for name in ("config.json", TOKENIZER, *manifest.graph_files()):
        if name not in manifest.files:
            raise InputError(f"{damaged}: {MANIFEST} has no hash for {name}. {remedy}")
    for name in manifest.files:
        if not (folder / name).is_file():
            raise InputError(f"{damaged}: {name} is missing. {remedy}")
    for name, found in _hashes(folder, manifest.files).items():
        if found != manifest.files[name]:
            raise InputError(f"{damaged}: {name} does not match its hash in {MANIFEST}. {remedy}")
    return manifest


def read_bundle(
    location: Location, *, remedy: str = "Make one with `surespan export`."
) -> Manifest:
    """Read and check a manifest, and raise InputError unless it is a bundle's."""
    if location.is_artifact:
        manifest = read_manifest(location.folder)
        if manifest.kind == "bundle":
            return manifest
    raise InputError(f"{location.name} is not a bundle. {remedy}")


def write_manifest(folder: Path, manifest: Manifest) -> Manifest:
    """Describe the files that are in `folder` now, and return the manifest as written."""
    names = sorted(_file_names(folder) - {MANIFEST})
    manifest = manifest.at("balanced").changed(files=_hashes(folder, names)).in_newest_format()
    manifest = manifest.changed(checksum=checksum_of(json.loads(manifest.model_dump_json())))
    indented = manifest.model_dump_json(indent=2)
    # A line for each logit would make the file many times as long.
    text = _LIST_OF_NUMBERS.sub(lambda numbers: "".join(numbers[0].split()), indented)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")
    # safetensors writes for its owner alone, which would lock out a server's user.
    for name in names:
        shutil.copymode(folder / MANIFEST, folder / name)
    return manifest


def is_model_file(name: str) -> bool:
    """Tell whether a file of this name is part of a checkpoint, a run or a bundle."""
    return bool(_WEIGHTS.fullmatch(name) or _BESIDE_WEIGHTS.fullmatch(name))


def _file_names(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir() if path.is_file()}


def _hashes(folder: Path, names: Collection[str]) -> dict[str, str]:
    """Hash files in parallel, as that is most of the time that a bundle takes to open."""
    with ThreadPoolExecutor() as pool:
        hashes = pool.map(lambda name: sha256_of(folder / name), names)
        return dict(zip(names, hashes, strict=True))


def copy_files(names: Iterable[str], source: Path, target: Path) -> None:
    """Copy the files of these names from one folder to another."""
    for name in names:
        shutil.copyfile(source / name, target / name)


def check_target(
    target: Path, kind: Kind, *, replaces: Marks | None = frozenset(), overwrite: bool = False
) -> None:
    """Raise InputError unless a new run or bundle may take the place of `target`.

    Args:
        target: A folder that is new, empty, or holds a model and nothing else.
        kind: What is to be written.
        replaces: The models of that kind that may be lost, from `artifacts.lineage`. None leaves
            that question to a later call, once the job's inputs are read.
        overwrite: Replace any model. Files that are no part of one are still never deleted.
    """
    check_writable(target)
    if not target.exists():
        return
    if not target.is_dir():
        raise InputError(f"{target} is a file, and a {kind} is a folder. Choose another --out.")
    names = {path.name for path in target.iterdir()} - _LITTER
    if not names:
        return
    old = stored_manifest(target)
    if foreign := sorted(names - _files_of_model(target, old)):
        raise InputError(
            f"writing a {kind} to {target} would delete files that are not part of one "
            f"({', '.join(foreign[:3])}). Move them, or choose another --out."
        )
    if overwrite:
        return
    if old is None:
        held = f"a model with no readable {MANIFEST}, which may be another one"
    elif old.kind != kind:
        held = f"a {old.kind}, not a {kind}"
    elif replaces is not None and replaces.isdisjoint(same_job(old)):
        held = f"another model ({_origin_of(old)})"
    else:
        return
    raise InputError(
        f"{target} holds {held}. Choose another --out, or add --overwrite to replace it."
    )


def stored_manifest(folder: Path) -> Manifest | None:
    """Read a manifest without its files' hashes, so that a damaged model can be made again."""
    try:
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return None


def _files_of_model(folder: Path, manifest: Manifest | None) -> set[str]:
    """Name the files that belong to the model in `folder`, if there is one."""
    names = _file_names(folder)
    if manifest:
        return names & {MANIFEST, *manifest.files}
    if MANIFEST not in names and not any(map(_WEIGHTS.fullmatch, names)):
        return set()
    return set(filter(is_model_file, names))


def _origin_of(manifest: Manifest) -> str:
    origin = f"made from {manifest.base_model.name}"
    if train := manifest.data.get("train"):
        origin += f" and a corpus of size {train.examples}"
    if manifest.cascade:
        origin += ", with a student"
    return origin


def check_work_folder(folder: Path, work: str) -> None:
    """Check a folder that is added to and not replaced. `work` is such as "a search"."""
    check_writable(folder)
    if folder.is_file() or (folder / MANIFEST).exists():
        raise InputError(f"{folder} is a file or a model, and {work} needs its own --out folder.")


@contextmanager
def atomic_artifact(
    target: Path, kind: Kind, *, replaces: Marks = frozenset(), overwrite: bool = False
) -> Iterator[Path]:
    """Give an empty folder that becomes `target` if the block ends without an error.

    `check_target` runs with these arguments before the block, and again before the swap.
    """
    check_target(target, kind, replaces=replaces, overwrite=overwrite)
    with atomic_directory(target) as draft:
        yield draft
        check_target(target, kind, replaces=replaces, overwrite=overwrite)
