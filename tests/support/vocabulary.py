"""A WordPiece tokenizer whose few words have realistic ranks."""

from string import ascii_letters

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from surespan.text.pieces import PieceTokenizer

# At about their ranks in the vocabulary of a cased BERT.
RANKS = {"the": 0, "of": 1, "and": 2, "to": 3, "in": 4, "The": 6, "is": 7, "by": 15, "New": 100}
RANKS |= {"new": 104, "York": 260, "England": 550, "Chicago": 1_200, "met": 800, "Bank": 1_800}
RANKS |= {"bank": 1_980, "Bill": 1_500, "bill": 3_400, "send": 2_800, "Helen": 4_500, "sign": 1_850}
RANKS |= {"Carter": 3_900, "NATO": 9_000, "car": 500, "Jean": 1_810, "Luc": 9_500, "we": 90}
RANKS |= {"We": 180, "paid": 1_900, "lease": 9_100, "Portland": 5_000, "or": 30}


def tokenizer(lowercase=False):
    first = ["[UNK]", "[CLS]", "[SEP]", *ascii_letters, *".,-'", *(f"##{c}" for c in ascii_letters)]
    at = {rank: word for word, rank in RANKS.items()}
    pieces = [*first, *(at.get(rank, f"[unused{rank}]") for rank in range(10_000))]
    made = Tokenizer(models.WordPiece({p: i for i, p in enumerate(pieces)}, unk_token="[UNK]"))
    made.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    made.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    made.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    return PieceTokenizer(made.to_str())
