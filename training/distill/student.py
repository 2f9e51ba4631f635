"""A small pretrained encoder that reads its teacher's pieces."""

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from surespan.artifacts.locate import Location
from surespan.backends import pytorch
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.text.pieces import PieceTokenizer

# Letters that join few words, after which a tokenizer reads the rest of a word. It may lack one.
_STEMS = "жq"


class BorrowedEmbeddings(nn.Module):
    """A piece's vector is the student's own for that spelling, plus a learnt correction.

    The correction is a function of the teacher's vector and the piece's case. So it also reaches
    the many pieces that the training text lacks, and it folds into a plain table afterwards.
    """

    def __init__(self, own: Tensor, features: Tensor) -> None:
        super().__init__()
        self.own, self.features = (nn.Buffer(t, persistent=False) for t in (own, features))
        width = own.shape[1]
        self._scale, last = float(own.std()), nn.Linear(width, width)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.correction = nn.Sequential(nn.Linear(features.shape[1], width), nn.GELU(), last)

    def forward(self, pieces: Tensor) -> Tensor:
        distinct, places = torch.unique(pieces, return_inverse=True)
        vectors = self.own[distinct] + self._scale * self.correction(self.features[distinct])
        return nn.functional.embedding(places, vectors)


def new_student(base: Location, teacher: Extractor, teacher_model: pytorch.Model) -> pytorch.Model:
    """The encoder at `base` with the teacher's tags and pieces, and no dropout."""
    student = pytorch.load_model(base, tags=teacher.manifest.tags)
    longest, window = pytorch.longest_input(student), teacher.manifest.window.size
    if longest and longest < window:
        raise InputError(
            f"{base.name} takes {longest} pieces, and the teacher's windows have {window}. Choose "
            "another --student."
        )
    theirs = teacher_model.get_input_embeddings().weight.detach().cpu()
    ours = teacher.encoder.tokenizer
    spellings = ours.spellings(len(theirs))
    tokenizer = pytorch.with_offsets(pytorch.load_tokenizer(base))
    table = student.get_input_embeddings().weight.detach()
    pytorch.check_vocabulary(base.name, tokenizer, len(table))
    stem = max(_STEMS, key=lambda own: own in tokenizer.decode(tokenizer.encode(own).ids))
    own_pieces = [_pieces_for(tokenizer, stem, spelling) for spelling in spellings]
    frame = PieceTokenizer(tokenizer.to_str())
    for pieces, own in ((ours.opening, frame.opening), (ours.closing, frame.closing)):
        for piece in pieces:
            own_pieces[piece] = list(own)

    vectors = torch.stack([table[own].mean(0) if own else table.mean(0) for own in own_pieces])
    shapes = torch.tensor([_shape(spelling) for spelling in spellings], dtype=torch.float32)
    features = torch.cat([nn.functional.layer_norm(theirs, theirs.shape[1:]), 4 * shapes], dim=1)
    student.set_input_embeddings(BorrowedEmbeddings(vectors, features))
    student.config.vocab_size = len(theirs)
    for name, value in student.config.to_dict().items():
        if name.endswith("_token_id") and isinstance(value, int) and value >= len(theirs):
            setattr(student.config, name, 0)
    # On a CPU in bf16, the gradient of PyTorch's fused attention is half of a step's time.
    student.set_attn_implementation("eager")
    for module in student.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0
    return student


def fold_embeddings(student: pytorch.Model) -> None:
    """Make the student a plain model of its architecture."""
    borrowed = student.get_input_embeddings()
    with torch.no_grad():
        table = borrowed(torch.arange(len(borrowed.own), device=borrowed.own.device))
    plain = nn.Embedding(len(table), table.shape[1], device=table.device)
    plain.weight.data = table
    student.set_input_embeddings(plain)


def _pieces_for(tokenizer: Tokenizer, stem: str, spelling: str) -> list[int]:
    """A spelling has a space in front if it starts a word."""
    encoding = tokenizer.encode(stem + spelling, add_special_tokens=False)
    pieces = zip(encoding.ids, encoding.offsets, encoding.attention_mask, strict=True)
    return [piece for piece, (_, end), is_real in pieces if is_real and end > len(stem)]


def _shape(spelling: str) -> list[bool]:
    written = spelling.strip()
    is_capitals = written.isupper() and len(written) > 1
    return [spelling != written, written[:1].isupper(), is_capitals, written.islower()]
