"""Downloading from the Hugging Face hub, with the advice that suits each failure.

Files are fetched one by one in the calling thread. `snapshot_download` uses a pool of threads,
which Ctrl-C does not reach and which Python waits for before it exits.

huggingface_hub is imported where it is used, so that a local model starts without it.
"""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from surespan.artifacts.manifest import MANIFEST, Manifest
from surespan.errors import InputError, whole_message

# The forms of a checkpoint's weights, from the best down.
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
_BESIDE_WEIGHTS = ("*.json", "*.txt", "*.model", "*.codes")
_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT)


def download_file(repo: str, name: str, revision: str | None) -> Path:
    """Fetch one file into the hub's cache, unless it is there, and return its folder.

    Args:
        repo: A hub name such as org/model.
        name: The file's name there.
        revision: A branch, a tag or a commit; None for the main branch.
    """
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repo, name, revision=revision)).parent


def download_model(repo: str, revision: str | None) -> Path:
    """Fetch a run, a bundle or a checkpoint, and return its folder, named after its commit."""
    from huggingface_hub import list_repo_files

    folder = download_file(repo, "config.json", revision)
    commit = folder.name
    try:
        names = list_repo_files(repo, revision=commit)
    except Exception:
        # With no connection, the weights of an earlier download serve.
        if _weights([path.name for path in folder.iterdir()]) or any(folder.glob("*.onnx")):
            return folder
        raise
    if MANIFEST in names:
        download_file(repo, MANIFEST, commit)
        wanted = list(Manifest.read(folder / MANIFEST).files)
    elif weights := _weights(names):
        wanted = [*_matching(names, *_BESIDE_WEIGHTS), *weights]
    else:
        raise InputError(
            f"{repo} has no PyTorch weights ({' or '.join(WEIGHTS)}). If it holds an ONNX graph or "
            "another converted model, give the checkpoint that it was made from."
        )
    for name in wanted:
        download_file(repo, name, commit)
    return folder


@contextmanager
def hub_errors(failure: str, *, remedy: str) -> Iterator[None]:
    """Turn a failed download into an InputError.

    Args:
        failure: What could not be done, for the start of the message.
        remedy: What to do, unless the fault is with the cache or with access.
    """
    from huggingface_hub import constants

    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The client's errors share no base across its versions.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if isinstance(error, OSError) and (error.filename or error.errno in _DISK_IS_FULL):
            raise InputError(
                f"cannot download into Hugging Face's cache, {constants.HF_HUB_CACHE} "
                f"({whole_message(error)}). Set HF_HOME, or HF_HUB_CACHE if you use that, to a "
                "folder that you may write to and that has room."
            ) from error
        if status in (401, 403):
            remedy = (
                "If the model is private or gated, get access on its page, and then set HF_TOKEN "
                f"or run `hf auth login`. If not: {remedy}"
            )
        raise InputError(f"{failure} ({whole_message(error)}). {remedy}") from error


def _weights(names: list[str]) -> list[str]:
    for pattern in WEIGHTS:
        if found := _matching(names, pattern):
            return found
    return []


def _matching(names: list[str], *patterns: str) -> list[str]:
    """Return the names outside any subfolder that match one of the patterns."""
    matching = []
    for name in names:
        if "/" not in name and any(fnmatch(name, pattern) for pattern in patterns):
            matching.append(name)
    return matching
