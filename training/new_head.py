"""The outputs of a model that is to be trained, and the weights that they start from."""

from collections.abc import Collection, Sequence

from surespan.artifacts.locate import Location
from surespan.backends import pytorch
from surespan.errors import InputError
from surespan.tags import OUTSIDE, Scheme, Tag, model_labels, read_model_tags
from surespan.training.objective import start_mrc_head

_ROLES: dict[Scheme, str] = {"iob1": "BI", "iob2": "BI", "iobes": "BIES", "io": "I"}


def grown_tags(old_names: Sequence[str], scheme: Scheme, labels: Collection[str]) -> list[str]:
    """Return a tagger's outputs in the usual spelling, and then those of the labels that it lacks.

    Args:
        old_names: Its outputs, which keep their order.
        scheme: Its scheme, which the new tags follow.
        labels: The labels that it is to have.
    """
    names = []
    for name, tag in zip(old_names, read_model_tags(old_names), strict=True):
        names.append(f"{tag.role}-{tag.label}" if tag and tag.label else name)
    for label in sorted(set(labels) - set(model_labels(old_names))):
        names += [f"{role}-{label}" for role in _ROLES[scheme]]
    return names


def load_with_head(weights: Location, outputs: Sequence[str], *, is_mrc: bool) -> pytorch.Model:
    """Load a checkpoint with these outputs, keeping what it knows of them."""
    present = pytorch.tag_names(pytorch.load_config(weights))
    if sorted(present) == sorted(outputs):
        # In their stored order, so that the head stays of use.
        return pytorch.load_model(weights, tags=present)
    model = pytorch.load_model(weights, tags=list(outputs))
    if is_mrc:
        start_mrc_head(pytorch.output_layer(model))
        return model
    try:
        old = pytorch.load_model(weights)
        old_tags = read_model_tags(present)
    except InputError:
        # It is no tagger.
        return model
    _copy_outputs(old, old_tags, model)
    return model


def _copy_outputs(old: pytorch.Model, old_tags: Sequence[Tag | None], new: pytorch.Model) -> None:
    """Give each tag its old output, or else the mean of those like it.

    So a new label starts out knowing where names begin and end, and is never yet the likeliest.
    """
    old_layer = pytorch.output_layer(old)
    new_layer = pytorch.output_layer(new)
    for index, tag in enumerate(read_model_tags(pytorch.tag_names(new.config))):
        alike = _similar_tags(tag, old_tags)
        if not alike:
            continue
        for weight, old_weight in zip(new_layer.parameters(), old_layer.parameters(), strict=True):
            weight.data[index] = old_weight.data[alike].mean(dim=0)


def _similar_tags(tag: Tag | None, old_tags: Sequence[Tag | None]) -> list[int]:
    """Return the index of the same old tag, or else of those with its role, such as B-."""
    same = []
    same_role = []
    for index, old in enumerate(old_tags):
        if old == tag:
            same.append(index)
        elif old and tag and old.role == tag.role:
            same_role.append(index)
    if len(same_role) == 1:
        # A copy of the only such tag would tie with it.
        same_role.append(old_tags.index(OUTSIDE))
    return same or same_role
