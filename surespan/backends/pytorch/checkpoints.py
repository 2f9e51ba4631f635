"""Reading and describing Hugging Face checkpoints. Works with transformers 4.57 and 5."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer

from surespan.artifacts.locate import Location
from surespan.artifacts.manifest import Manifest
from surespan.backends.japanese import after_mecab, segmenter_of
from surespan.errors import InputError, first_line
from surespan.tags import model_labels, possible_schemes
from surespan.text.pieces import PieceTokenizer
from surespan.text.windows import DEFAULT_SIZE, WindowShape
from surespan.text.words import WordRule

# transformers' own annotations do not follow its Auto classes.
Model = Any
HubTokenizer = Any

# For every `from_pretrained` of a model. On a GPU, transformers would fetch kernels from the hub.
LOADING: dict[str, Any] = {"dtype": torch.float32, "trust_remote_code": False, "use_kernels": False}


def load_config(location: Location) -> Any:
    if not (location.folder / "config.json").is_file():
        raise InputError(
            f"{location.name} has no config.json, so it is not a run, a bundle or a Hugging Face "
            "checkpoint. Give the folder that holds the model's files."
        )
    with reading(location):
        return transformers.AutoConfig.from_pretrained(location.folder, trust_remote_code=False)


def load_model(location: Location, *, tags: list[str] | None = None) -> Model:
    """A token classifier on the CPU. Given `tags`, it gets a new head where it needs one."""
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
            ignore_mismatched_sizes=tags is not None,
            output_loading_info=True,
            **LOADING,
        )
    # transformers fills whatever the files lack with random numbers, and only logs it.
    invented = sorted(
        [*report["missing_keys"], *(key[0] for key in report.get("mismatched_keys", []))]
    )
    if in_encoder := [key for key in invented if key.startswith(model.base_model_prefix + ".")]:
        raise InputError(
            f"{location.name} is incomplete: it has no weights that fit {in_encoder[0]}. "
            "Download or save it again."
        )
    if invented and tags is None:
        raise _no_head(location, f"it has no weights for {invented[0]}")
    return model.eval()


def load_tokenizer(location: Location) -> HubTokenizer:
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


def with_offsets(tokenizer: HubTokenizer) -> Tokenizer:
    """The form that is stored as tokenizer.json."""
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
    """A first manifest for a model that was loaded from `location`, and its tokenizer.

    With `descriptions` the model has the MRC head.
    """
    tags, longest = tag_names(model.config), longest_input(model)
    manifest = Manifest(
        kind="run",
        head="mrc" if descriptions else "tagger",
        labels=sorted(descriptions) if descriptions else model_labels(tags),
        tags=tags,
        scheme=None if descriptions else possible_schemes(tags)[0],
        descriptions=descriptions or {},
        sentence_rule="prose/2",
        word_rule=word_rule,
        segmenter=segmenter_of(location),
        window=WindowShape.of_size(min(DEFAULT_SIZE, longest or DEFAULT_SIZE)),
        longest_input=longest,
        base_model=location.origin,
        weights_sha256=weights_sha256(model),
    )
    stored = with_offsets(load_tokenizer(location)).to_str()
    return manifest, PieceTokenizer(stored, manifest.segmenter)


def tag_names(config: Any) -> list[str]:
    return [str(name) for _, name in sorted(config.id2label.items())]


def longest_input(model: Model) -> int | None:
    """The most pieces that the model's positions reach, if they have an end."""
    limit = getattr(model.config, "max_position_embeddings", None)
    if not isinstance(limit, int) or limit < 1:
        return None
    # RoBERTa's family counts positions from just after the padding index.
    positions = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding: int | None = getattr(positions, "padding_idx", None)
    return limit if padding is None else limit - padding - 1


def weights_sha256(model: Model) -> str:
    """A hash of the values alone, since tensor names and file layouts change between versions."""
    digests = sorted(
        hashlib.sha256(weight.detach().cpu().contiguous().numpy().data).digest()
        for weight in model.parameters()
    )
    return hashlib.sha256(b"".join(digests)).hexdigest()


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Silence its load reports and bars. What matters in them is checked and reported here."""
    log = transformers.utils.logging
    verbosity, bars = log.get_verbosity(), log.is_progress_bar_enabled()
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
    try:
        with quiet_transformers():
            yield
    except Exception as error:  # A bad checkpoint can raise nearly anything.
        raise InputError(
            f"transformers {transformers.__version__} cannot load {location.name} "
            f"({first_line(error)}). Give a complete checkpoint of an encoder that it supports."
        ) from error


def _no_head(location: Location, reason: str) -> InputError:
    return InputError(
        f"{location.name} has no token-classification head: {reason}. Fine-tune it with "
        "`surespan train`, or use a model that was trained to tag entities."
    )
