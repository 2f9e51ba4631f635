"""Whether a checkpoint's weights and tokenizer are all that the loaded model needs, and no more."""

import re
from collections.abc import Iterable

from tokenizers import Tokenizer

from surespan.errors import InputError

# The parts of a tensor's name which show that no tag depends on it.
_HARMLESS = re.compile(
    r"""
    (^|\.)pooler(_activation)?\.
    # The heads of pretraining and of other tasks.
    | ^(cls|lm_head|lm_loss|lm_predictions|mask_predictions|predictions|pred_layer|mlm)\.
    | ^(vocab_(transform|layer_norm|projector)|sop_classifier|qa_outputs|sequence_summary)\.
    | ^((discriminator|generator)_predictions|generator_lm_head)\.
    | ^decoder\.(weight|bias)$
    # The class weights of a loss.
    | ^(loss\w*|criterion)\.\w*weight$ | ^class_weights?$
    # Constants that older versions of transformers stored.
    | (^|\.)(position_ids|token_type_ids|inv_freq|masked_bias|attn\.bias)$
    # DeBERTa's checkpoints hold these, though only their pretraining reads them.
    | ^(deberta\.)?embeddings\.(position_embeddings\._?weight|word_embeddings\._weight)$
    # ELECTRA's hold a projection even where the widths are equal and none is applied.
    | ^electra\.embeddings_project\.
    """,
    re.VERBOSE,
)


def dropped_weights(unused: Iterable[str]) -> list[str]:
    """Return those of a checkpoint's unused tensors that its answers may have depended on."""
    return sorted(name for name in unused if not _HARMLESS.search(name))


def check_vocabulary(name: str, tokenizer: Tokenizer, embeddings: int) -> None:
    """Raise InputError if some text would give a piece that the model has no vector for.

    Args:
        name: The model's, for the message.
        tokenizer: Its tokenizer.
        embeddings: The number of rows in its table of input embeddings.
    """
    pieces = [*tokenizer.get_vocab(with_added_tokens=False).values(), *tokenizer.encode("").ids]
    # A special token in a text is read as ordinary text, so it needs no vector.
    for piece, token in tokenizer.get_added_tokens_decoder().items():
        if not token.special:
            pieces.append(piece)
    if max(pieces) >= embeddings:
        raise InputError(
            f"{name} has a tokenizer with {max(pieces) + 1} tokens, but embeddings for only "
            f"{embeddings}. Save the tokenizer that the model was trained with into its folder, or "
            "call resize_token_embeddings and train it again."
        )
