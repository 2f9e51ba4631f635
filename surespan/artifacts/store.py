"""Adding a bundle to BentoML's model store."""

import os
from pathlib import Path

from surespan.artifacts.folder import copy_files
from surespan.artifacts.manifest import MANIFEST, Manifest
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
            f"--store {name!r} is not a BentoML model name. Use up to 63 lower-case letters and "
            "digits, with '-', '_' or '.' between them."
        )


def add_to_store(bundle: Path, manifest: Manifest, name: str) -> str:
    """Returns the new tag, which `name:latest` now points to."""
    import bentoml

    stop_usage_reports()
    model_ids = {precision: manifest.model_id(precision) for precision in manifest.graphs}
    with bentoml.models.create(name, metadata=model_ids) as stored:
        copy_files([MANIFEST, *manifest.files], bundle, Path(stored.path))
        return str(stored.tag)
