"""Where exits may lie, the heads that training starts from, and the model that has them."""

from collections.abc import Sequence

from surespan.backends import pytorch
from surespan.backends.backend import Backend
from surespan.backends.references import stage_references
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.training.objective import start_mrc_head
from surespan.training.start import Start


def usual_exits(layer_count: int) -> tuple[int, ...]:
    """Return the layers at a third, a half and two thirds of an encoder's depth."""
    layers = {layer_count * sixths // 6 for sixths in (2, 3, 4)}
    return tuple(sorted(layers - {0}))


def check_exits(layers: Sequence[int], model: pytorch.Model) -> None:
    """Raise InputError unless each exit comes before the model's last layer."""
    count = model.config.num_hidden_layers
    if not layers or list(layers) != sorted(set(layers).intersection(range(1, count))):
        raise InputError(
            f"exits is {list(layers)}, and the encoder has {count} layers. Give distinct ones in "
            "order, counted from 1, without the last, which has the model's own head."
        )


def starting_exits(
    start: Start, model: pytorch.Model, layers: Sequence[int], *, is_mrc: bool
) -> pytorch.Exits:
    """Make the heads to train. A run that has the same ones gives them their weights."""
    check_exits(layers, model)
    old = start.manifest
    if old and old.exits == list(layers) and old.tags == pytorch.tag_names(model.config):
        return pytorch.Exits.load(start.weights, model, layers)
    exits = pytorch.Exits(model, layers)
    if is_mrc:
        for layer in layers:
            start_mrc_head(exits.head_at(layer).outer)
    return exits


def with_exits(extractor: Extractor, exits: pytorch.Exits) -> Extractor:
    """Put trained exits before the head of a model with one stage. No row stops at them yet."""
    model = pytorch.model_of(extractor.backend)
    stages = pytorch.stages_of(model, exits)
    for stage in stages:
        stage.may_pad = extractor.backend.may_pad
    references = stage_references(extractor.encoder, Backend.of(stages, extractor.manifest.routing))
    layers = [*exits.layers, model.config.num_hidden_layers]
    manifest = extractor.manifest.with_exits(layers, references[:-1], pytorch.weights_sha256(exits))
    return Extractor(manifest, extractor.encoder.tokenizer, Backend.of(stages, manifest.routing))
