"""Adding a bundle to BentoML's model store."""

import os
from pathlib import Path

from surespan.artifacts.manifest import Manifest
from surespan.artifacts.versions import DRAFT, Versions
from surespan.errors import InputError


def stop_usage_reports() -> None:
    """BentoML's, unless the user has set its variable."""
    from bentoml._internal.utils.analytics.usage_stats import do_not_track

    os.environ.setdefault("BENTOML_DO_NOT_TRACK", "true")
    do_not_track.cache_clear()


def check_store_name(name: str) -> None:
    import bentoml

    try:
        valid = bentoml.Tag.from_str(name).name == name
    except ValueError:
        valid = False
    if not valid:
        raise InputError(
            f"{name!r} is not a BentoML model name. Use up to 63 lower-case letters and "
            "digits, with '-', '_' or '.' between them."
        )
    if name == DRAFT:
        raise InputError(f"{name!r} is where versions are copied first. Choose another.")


def add_to_store(bundle: Path, manifest: Manifest, name: str) -> str:
    """Returns the new tag, which `name:latest` now points to."""
    versions = Versions(name)
    with versions.locked():
        version = versions.add(bundle, manifest)
        versions.make_latest(version)
    return version.tag
