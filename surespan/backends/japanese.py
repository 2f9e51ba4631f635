"""transformers' Japanese BERT tokenizer, which gives no offsets, as a tokenizer.json that does."""

import json
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from surespan.artifacts.locate import Location
from surespan.errors import InputError
from surespan.text.mecab import SEGMENTERS, Segmenter, require_mecab


def segmenter_of(location: Location) -> Segmenter | None:
    """The MeCab that a checkpoint's tokenizer runs first, if any, once it is known to be here."""
    try:
        config = json.loads((location.folder / "tokenizer_config.json").read_bytes())
        cutter, options = config["word_tokenizer_type"], dict(config.get("mecab_kwargs") or {})
    except (OSError, ValueError, KeyError, TypeError):
        return None
    dictionary = options.pop("mecab_dic", "unidic_lite")
    subwords = config.get("subword_tokenizer_type", "wordpiece")
    if (
        cutter != "mecab"
        or dictionary not in SEGMENTERS
        or subwords not in ("wordpiece", "character")
        or options.get("mecab_option")
        or not options.get("normalize_text", True)
        or not (config.get("do_word_tokenize", True) and config.get("do_subword_tokenize", True))
    ):
        raise InputError(
            f"{location.name} cuts words with {cutter} (options {config.get('mecab_kwargs')}) and "
            f"{subwords} pieces. Use a model that has a fast tokenizer, or MeCab with "
            f"{' or '.join(SEGMENTERS)} and default options, then wordpiece or character pieces."
        )
    require_mecab(dictionary)
    return SEGMENTERS[dictionary]


def after_mecab(original: Any) -> Tokenizer:
    """The steps of a `BertJapaneseTokenizer` that follow MeCab, for text with spaced morphemes."""
    vocabulary, unknown = dict(original.vocab), str(original.unk_token)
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
