"""Low-rank adapters (Hu et al., 2022), which are trained in place of the encoder's weights."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

from surespan.backends.pytorch import Model


@contextmanager
def adapted(model: Model, rank: int | None) -> Iterator[None]:
    """Give the encoder's trained linear layers an adapter for a block, and merge them in after it.

    Only the adapters, the head and, if they were to be trained, the token embeddings learn.

    Args:
        model: A token classifier, which is changed in place.
        rank: That of each adapter. With None the model is left as it is.
    """
    if rank is None:
        yield
        return
    # Here, as it takes seconds to import.
    import peft

    encoder = f"{model.base_model_prefix}."
    layers = []
    for name, module in model.named_modules():
        is_linear = isinstance(module, nn.Linear)
        if is_linear and name.startswith(encoder) and module.weight.requires_grad:
            layers.append(name)
    table = model.get_input_embeddings().weight
    trained = [table] if table.requires_grad else []
    trained += [weight for name, weight in model.named_parameters() if not name.startswith(encoder)]

    settings = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=layers)
    wrapped = peft.get_peft_model(model, settings)
    for weight in trained:
        weight.requires_grad_(True)
    yield
    wrapped.merge_and_unload()
