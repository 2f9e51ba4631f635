"""Reading and describing Hugging Face checkpoints. Works with transformers 4.57 and 5."""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from tokenizers.pre_tokenizers import ByteLevel

from surespan.artifacts.locate import Location
from surespan.artifacts.manifest import Manifest
from surespan.artifacts.stages import single_stage
from surespan.backends.japanese import after_mecab, segmenter_of
from surespan.backends.pytorch.completeness import check_vocabulary, dropped_weights
from surespan.errors import InputError, whole_message
from surespan.heads.base import HeadName
from surespan.tags import model_labels, possible_schemes
from surespan.text.pieces import PieceTokenizer
from surespan.text.windows import DEFAULT_SIZE, WindowShape
from surespan.text.words import WordRule

logger = logging.getLogger(__name__)

# transformers' own annotations do not follow its Auto classes.
Model = Any
HubTokenizer = Any

# For every `from_pretrained` of a model. On a GPU, transformers would fetch kernels from the hub.
LOADING: dict[str, Any] = {"dtype": torch.float32, "trust_remote_code": False, "use_kernels": False}


def load_config(location: Location) -> Any:
    """Read a checkpoint's config.json as transformers' config of its architecture."""
    if not (location.folder / "config.json").is_file():
        raise InputError(
            f"{location.name} has no config.json, so it is not a run, a bundle or a Hugging Face "
            "checkpoint. Give the folder that holds the model's files."
        )
    with reading(location):
        return transformers.AutoConfig.from_pretrained(location.folder, trust_remote_code=False)


def load_model(location: Location, *, tags: list[str] | None = None) -> Model:
    """Load a token classifier on the CPU, with no weight dropped or made up in silence.

    Args:
        location: A run or a checkpoint.
        tags: For training: the outputs that it is to have. It gets a new head where it needs one.
    """
    config = load_config(location)
    architectures = config.architectures or ["ForTokenClassification"]
    if tags is not None:
        config.id2label = dict(enumerate(tags))
        config.label2id = {tag: index for index, tag in enumerate(tags)}
    elif not any(name.endswith("ForTokenClassification") for name in architectures):
        raise _no_head(location, f"it is a {architectures[0]}")
    with reading(location):
        model, report = transformers.AutoModelForTokenClassification.from_pretrained(
            location.folder,
            config=config,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            **LOADING,
        )
    _check_unused_weights(location, model, report, for_training=tags is not None)
    _check_missing_weights(location, model, report, for_training=tags is not None)
    return model.eval()


def _check_unused_weights(
    location: Location, model: Model, report: dict[str, Any], *, for_training: bool
) -> None:
    """transformers leaves out whatever its class has no place for, and only logs it."""
    dropped = dropped_weights(report["unexpected_keys"])
    if not dropped:
        return
    cause = (
        f"{location.name} has trained weights that {type(model).__name__} has no place for "
        f"({', '.join(dropped[:3])})"
    )
    if not for_training:
        raise InputError(
            f"{cause}, and without them its answers would be wrong. Use a plain token "
            "classifier, or train one from this encoder with `surespan train --model`."
        )
    logger.warning("%s. Training starts without them.", cause)


def _check_missing_weights(
    location: Location, model: Model, report: dict[str, Any], *, for_training: bool
) -> None:
    """transformers fills whatever the files lack with random numbers, and only logs it."""
    mismatched = [key[0] for key in report.get("mismatched_keys", [])]
    invented = sorted([*report["missing_keys"], *mismatched])
    for name in invented:
        if name.startswith(model.base_model_prefix + "."):
            raise InputError(
                f"{location.name} is incomplete: it has no weights that fit {name}. "
                "Download or save it again."
            )
    if invented and not for_training:
        raise _no_head(location, f"it has no weights that fit {invented[0]}")


def load_tokenizer(location: Location) -> HubTokenizer:
    """Load a checkpoint's tokenizer, or raise InputError if it cannot become a tokenizer.json."""
    segmenter = segmenter_of(location)
    with reading(location):
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            location.folder, trust_remote_code=False
        )
    if not (segmenter or hasattr(tokenizer, "backend_tokenizer")):
        raise InputError(
            f"{location.name} uses {type(tokenizer).__name__}, which cannot be saved as a "
            "tokenizer.json. Use a model that has a fast tokenizer."
        )
    # Without its files, transformers builds a tokenizer that knows only the special pieces.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 2:
        raise InputError(
            f"{location.name} has no tokenizer files. Save the tokenizer into the same folder."
        )
    return tokenizer


def load_tagging_tokenizer(location: Location) -> HubTokenizer:
    """Load a tokenizer that reads a text's first word as it does the others, after a space.

    We read every word so. A run is saved with this, so that other libraries read it alike.
    """
    tokenizer = load_tokenizer(location)
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend is not None and isinstance(backend.pre_tokenizer, ByteLevel):
        # `from_pretrained(add_prefix_space=True)` has no effect on some tokenizer classes.
        stored = json.loads(backend.to_str())
        processors = stored["post_processor"] or {}
        # A sequence of post-processors, or a single one.
        later_steps = processors.get("processors", [processors])
        for step in (stored["pre_tokenizer"], *later_steps):
            if "add_prefix_space" in step:
                step["add_prefix_space"] = True
        spaced = Tokenizer.from_str(json.dumps(stored))
        backend.pre_tokenizer = spaced.pre_tokenizer
        backend.post_processor = spaced.post_processor
        tokenizer.add_prefix_space = tokenizer.init_kwargs["add_prefix_space"] = True
    return tokenizer


def with_offsets(tokenizer: HubTokenizer) -> Tokenizer:
    """Return a tokenizer in the form that is stored as tokenizer.json."""
    if hasattr(tokenizer, "backend_tokenizer"):
        fast: Tokenizer = tokenizer.backend_tokenizer
        return fast
    return after_mecab(tokenizer)


def describe(
    location: Location,
    model: Model,
    *,
    word_rule: WordRule,
    descriptions: dict[str, str] | None = None,
) -> tuple[Manifest, PieceTokenizer]:
    """Return a first manifest for a model, and its tokenizer.

    Args:
        location: Where the model was loaded from.
        model: A token classifier.
        word_rule: How text is to be cut into words.
        descriptions: The question for each label, which gives the model the MRC head.
    """
    tags = tag_names(model.config)
    longest = longest_input(model)
    head: HeadName
    if descriptions:
        head, labels, scheme = "mrc", sorted(descriptions), None
    else:
        head, labels, scheme = "tagger", model_labels(tags), possible_schemes(tags)[0]
    manifest = Manifest(
        kind="run",
        head=head,
        labels=labels,
        tags=tags,
        scheme=scheme,
        descriptions=descriptions or {},
        stages=single_stage(head),
        sentence_rule="prose/2",
        word_rule=word_rule,
        segmenter=segmenter_of(location),
        window=WindowShape.of_size(min(DEFAULT_SIZE, longest or DEFAULT_SIZE)),
        longest_input=longest,
        base_model=location.origin,
        weights_sha256=weights_sha256(model),
    )
    tokenizer = with_offsets(load_tagging_tokenizer(location))
    check_vocabulary(location.name, tokenizer, len(model.get_input_embeddings().weight))
    return manifest, PieceTokenizer(tokenizer.to_str(), manifest.segmenter)


def tag_names(config: Any) -> list[str]:
    """List a model's outputs in the order of its logits."""
    return [str(name) for _, name in sorted(config.id2label.items())]


def output_layer(model: Model) -> torch.nn.Linear:
    """Return the layer that gives the logits, whose name differs by architecture."""
    layers = [layer for layer in model.modules() if isinstance(layer, torch.nn.Linear)]
    return [layer for layer in layers if layer.out_features == model.config.num_labels][-1]


def longest_input(model: Model) -> int | None:
    """Return the most pieces that the model's positions reach, if they have an end."""
    limit = getattr(model.config, "max_position_embeddings", None)
    if not isinstance(limit, int) or limit < 1:
        return None
    # RoBERTa's family counts positions from just after the padding index.
    embeddings = getattr(model.base_model, "embeddings", None)
    positions = getattr(embeddings, "position_embeddings", None)
    padding: int | None = getattr(positions, "padding_idx", None)
    if padding is None:
        return limit
    return limit - padding - 1


def weights_sha256(model: Model) -> str:
    """Hash the values alone, since tensor names and file layouts change between versions."""
    digests = []
    for weight in model.parameters():
        values = weight.detach().cpu().contiguous().numpy()
        digests.append(hashlib.sha256(values.data).digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Silence its load reports and bars. What matters in them is checked and reported here."""
    log = transformers.utils.logging
    verbosity = log.get_verbosity()
    bars = log.is_progress_bar_enabled()
    log.set_verbosity(logging.CRITICAL)
    log.disable_progress_bar()
    try:
        yield
    finally:
        log.set_verbosity(verbosity)
        if bars:
            log.enable_progress_bar()


@contextmanager
def reading(location: Location) -> Iterator[None]:
    """Load from a checkpoint quietly, and turn any failure into an InputError."""
    try:
        with quiet_transformers():
            yield
    except Exception as error:  # A bad checkpoint can raise nearly anything.
        raise InputError(
            f"transformers {transformers.__version__} cannot load {location.name} "
            f"({whole_message(error)}). Give a complete checkpoint of an encoder that it supports."
        ) from error


def _no_head(location: Location, reason: str) -> InputError:
    return InputError(
        f"{location.name} has no token-classification head: {reason}. Fine-tune it with "
        "`surespan train`, or use a model that was trained to tag entities."
    )
