"""The only part of the core that imports torch or transformers, loaded when a run is opened."""

from surespan.backends.pytorch.checkpoints import (
    LOADING,
    Model,
    describe,
    load_config,
    load_model,
    load_tagging_tokenizer,
    load_tokenizer,
    longest_input,
    output_layer,
    quiet_transformers,
    reading,
    tag_names,
    weights_sha256,
    with_offsets,
)
from surespan.backends.pytorch.completeness import check_vocabulary
from surespan.backends.pytorch.exits import Exits
from surespan.backends.pytorch.stage import (
    TorchStage,
    backend_of,
    choose_device,
    last_stage,
    model_alone,
    model_of,
    seeded,
    stages_of,
)
from surespan.backends.pytorch.student import load_stage, save_student

__all__ = [
    "LOADING",
    "Exits",
    "Model",
    "TorchStage",
    "backend_of",
    "check_vocabulary",
    "choose_device",
    "describe",
    "last_stage",
    "load_config",
    "load_model",
    "load_stage",
    "load_tagging_tokenizer",
    "load_tokenizer",
    "longest_input",
    "model_alone",
    "model_of",
    "output_layer",
    "quiet_transformers",
    "reading",
    "save_student",
    "seeded",
    "stages_of",
    "tag_names",
    "weights_sha256",
    "with_offsets",
]
