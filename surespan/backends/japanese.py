"""transformers' Japanese BERT tokenizer, which gives no offsets, as a tokenizer.json that does."""

import json
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from surespan.artifacts.locate import Location
from surespan.errors import InputError
from surespan.text.mecab import SEGMENTERS, Segmenter, require_mecab


def segmenter_of(location: Location) -> Segmenter | None:
    """Return the MeCab that a checkpoint's tokenizer runs first, if any.

    Raises:
        InputError: If that MeCab is not installed, or the tokenizer is one that we cannot follow.
    """
    try:
        config = json.loads((location.folder / "tokenizer_config.json").read_bytes())
        word_tokenizer = config["word_tokenizer_type"]
        options = dict(config.get("mecab_kwargs") or {})
    except (OSError, ValueError, KeyError, TypeError):
        return None
    dictionary = options.pop("mecab_dic", "unidic_lite")
    subwords = config.get("subword_tokenizer_type", "wordpiece")
    has_known_mecab = word_tokenizer == "mecab" and dictionary in SEGMENTERS
    has_known_pieces = subwords in ("wordpiece", "character")
    has_default_options = not options.get("mecab_option") and options.get("normalize_text", True)
    has_both_steps = config.get("do_word_tokenize", True) and config.get(
        "do_subword_tokenize", True
    )
    if not (has_known_mecab and has_known_pieces and has_default_options and has_both_steps):
        raise InputError(
            f"{location.name} cuts words with {word_tokenizer} (options "
            f"{config.get('mecab_kwargs')}) and {subwords} pieces. Use a model that has a fast "
            f"tokenizer, or MeCab with {' or '.join(SEGMENTERS)} and default options, then "
            "wordpiece or character pieces."
        )
    require_mecab(dictionary)
    return SEGMENTERS[dictionary]


def after_mecab(original: Any) -> Tokenizer:
    """Return the steps of a `BertJapaneseTokenizer` after MeCab, for morphemes with spaces."""
    vocabulary = dict(original.vocab)
    unknown = str(original.unk_token)
    if original.subword_tokenizer_type == "character":
        tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token=unknown))
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"\S"), "removed", invert=True)
    else:
        tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token=unknown))
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        tokenizer.decoder = decoders.WordPiece()
    if original.do_lower_case:
        tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.post_processor = processors.BertProcessing(
        (str(original.sep_token), original.sep_token_id),
        (str(original.cls_token), original.cls_token_id),
    )
    return tokenizer
