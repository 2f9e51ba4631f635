"""A run or a bundle to a repository on the Hugging Face hub."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi

from surespan.artifacts.folder import is_model_file, read_manifest
from surespan.artifacts.locate import HUB_REPO, ModelName, locate
from surespan.artifacts.manifest import MANIFEST, Manifest
from surespan.errors import InputError, whole_message
from surespan.eval.model_card import hub_card

logger = logging.getLogger(__name__)

_CARD = "README.md"


@dataclass(frozen=True)
class Pushed:
    """Where a model now is. `model` is the name that loads this very upload."""

    model: str
    url: str
    private: bool


def push(model: ModelName, repo: str, *, public: bool = False, overwrite: bool = False) -> Pushed:
    """Upload a model and a card for it, in one commit. No other file in its folder is sent.

    Args:
        model: A run or a bundle, or a tag in BentoML's store.
        repo: A hub name such as org/ner. It is made if it does not exist.
        public: Whether anyone may read it. Without this, a public repository is refused.
        overwrite: Whether the repository may hold something that `push` did not put there.
    """
    if not HUB_REPO.fullmatch(repo):
        raise InputError(f"{repo!r:.80} is not the name of a repository. Write it as org/name.")
    location = locate(model)
    if not location.is_artifact:
        raise InputError(
            f"{location.name} has no {MANIFEST}, so it is not a run or a bundle. Give one, or make "
            "one of it with `surespan calibrate`."
        )
    manifest = read_manifest(location.folder)
    span = manifest.calibration.span
    if public and span and span.seen:
        raise InputError(
            f"{location.name} holds hashes of the names that it was trained on, against which "
            "anyone could test a name. Leave out --public, or calibrate it without --seen-in."
        )
    try:
        return _upload(location.folder, manifest, repo, public=public, overwrite=overwrite)
    except InputError:
        raise
    except Exception as error:  # The client's errors share no base across its versions.
        raise InputError(
            f"cannot upload to {repo} on the Hugging Face hub ({whole_message(error)}). Check the "
            "connection, and that HF_TOKEN or `hf auth login` gives a token that may write there."
        ) from error


def _upload(
    folder: Path, manifest: Manifest, repo: str, *, public: bool, overwrite: bool
) -> Pushed:
    hub = HfApi()
    url = hub.create_repo(repo, private=not public, exist_ok=True)
    # With its owner, which a user may leave out.
    repo = url.repo_id
    found = hub.model_info(repo)
    if not found.private and not public:
        raise InputError(
            f"{repo} is public, and a model can reveal names that it was trained on. Add --public, "
            "or name a new repository, which is then private."
        )
    if found.private and public:
        logger.warning("%s stays private. Its page can open it, with all earlier versions.", repo)
    present = {file.rfilename for file in found.siblings or ()} - {".gitattributes"}
    if present and MANIFEST not in present and not overwrite:
        raise InputError(
            f"{repo} holds files that `surespan push` did not put there "
            f"({', '.join(sorted(present)[:3])}). Name another repository, or add --overwrite."
        )
    commit = hub.create_commit(
        repo,
        _operations(folder, manifest, repo, present),
        commit_message=f"Upload a surespan {manifest.kind}",
    )
    return Pushed(f"{repo}@{commit.oid}", str(url), bool(found.private))


def _operations(
    folder: Path, manifest: Manifest, repo: str, present: Collection[str]
) -> list[CommitOperation]:
    names = [MANIFEST, *manifest.files]
    operations: list[CommitOperation] = [
        CommitOperationAdd(_CARD, hub_card(repo, manifest).encode())
    ]
    for name in names:
        operations.append(CommitOperationAdd(name, folder / name))
    # An earlier model's weights would pass for this one's.
    for name in sorted(present):
        if name not in names and is_model_file(name):
            operations.append(CommitOperationDelete(name))
    return operations
