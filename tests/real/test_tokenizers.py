"""Published tokenizers of each family, on the word-by-word path."""

import pytest
import transformers

from surespan.text.pieces import PieceTokenizer

pytestmark = pytest.mark.hub


@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "FacebookAI/roberta-base",
        "FacebookAI/xlm-roberta-base",
    ],
)
def test_word_by_word_gives_the_pieces_of_the_whole_text(name):
    theirs = transformers.AutoTokenizer.from_pretrained(name)
    ours = PieceTokenizer(theirs.backend_tokenizer.to_str())
    text = "Wojciech Szczepanski paid 500 euros in Zürich , then left"
    pieces = [piece for word in text.split() for piece in ours.pieces(word)]
    assert [*ours.opening, *pieces, *ours.closing] == theirs(" " + text)["input_ids"]

    run = "東京都に行く"
    parts = ours.divide(run)
    assert "".join(run[part.start : part.end] for part in parts) == run
    assert 3 in [part.end for part in parts]
    assert [p for part in parts for p in part.pieces] == theirs(" " + run)["input_ids"][1:-1]
