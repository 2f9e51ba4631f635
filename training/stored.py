"""All that training keeps for the sake of files that earlier releases wrote."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

# Studies and retraining folders store work under a hash of the settings. A setting that is added
# later goes here, with None as its default, and is left out of that hash until it is set.
ADDED_SETTINGS = ("steps_per_epoch", "train_embeddings", "lora_rank", "exits")


def started_with_whole_passes(settings: Mapping[str, Any] | None) -> bool:
    """Tell whether an unfinished run or a search makes one pass over its corpus in each epoch.

    Format version 1 did so on a small corpus too. Such work must continue as it began, without
    the short epochs that its recipe would get today.

    Args:
        settings: Those stored with the work, or None if none was started.
    """
    if not settings:
        return False
    searched = settings.get("search", {})
    return "steps_per_epoch" not in settings and "steps_per_epoch" not in searched


def read_checkpoint_hashes(path: Path) -> dict[str, str]:
    """Read the hash of each file of a checkpoint. One of format version 1 lists none."""
    if not path.exists():
        return {}
    return dict(json.loads(path.read_bytes()))
