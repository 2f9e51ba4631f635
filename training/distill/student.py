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
    """A piece's vector is the student's pretrained one for that spelling, plus a learnt correction.

    The correction is a function of the teacher's vector and the piece's case. So it also reaches
    the many pieces that the training text lacks, and it folds into a plain table afterwards.
    """

    def __init__(self, pretrained: Tensor, features: Tensor) -> None:
        super().__init__()
        self.pretrained = nn.Buffer(pretrained, persistent=False)
        self.features = nn.Buffer(features, persistent=False)
        self._scale = float(pretrained.std())
        width = pretrained.shape[1]
        last = nn.Linear(width, width)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.correction = nn.Sequential(nn.Linear(features.shape[1], width), nn.GELU(), last)

    def forward(self, pieces: Tensor) -> Tensor:
        distinct, places = torch.unique(pieces, return_inverse=True)
        correction = self._scale * self.correction(self.features[distinct])
        return nn.functional.embedding(places, self.pretrained[distinct] + correction)


def new_student(base: Location, teacher: Extractor, teacher_model: pytorch.Model) -> pytorch.Model:
    """Load an encoder, and give it the teacher's tags and pieces, and no dropout.

    Args:
        base: The pretrained encoder.
        teacher, teacher_model: The teacher, and its model in PyTorch.
    """
    student = pytorch.load_model(base, tags=teacher.manifest.tags)
    longest = pytorch.longest_input(student)
    window = teacher.manifest.window.size
    if longest and longest < window:
        raise InputError(
            f"{base.name} takes {longest} pieces, and the teacher's windows have {window}. Choose "
            "another --student."
        )
    teacher_table = teacher_model.get_input_embeddings().weight.detach().cpu()
    vocabulary_size = len(teacher_table)
    spellings = teacher.encoder.tokenizer.spellings(vocabulary_size)
    vectors = _pretrained_vectors(base, student, teacher.encoder.tokenizer, spellings)
    shapes = torch.tensor([_shape(spelling) for spelling in spellings], dtype=torch.float32)
    normalised = nn.functional.layer_norm(teacher_table, teacher_table.shape[1:])
    features = torch.cat([normalised, 4 * shapes], dim=1)
    student.set_input_embeddings(BorrowedEmbeddings(vectors, features))
    student.config.vocab_size = vocabulary_size
    for name, value in student.config.to_dict().items():
        if name.endswith("_token_id") and isinstance(value, int) and value >= vocabulary_size:
            setattr(student.config, name, 0)
    # On a CPU in bf16, the gradient of PyTorch's fused attention is half of a step's time.
    student.set_attn_implementation("eager")
    for module in student.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0
    return student


def _pretrained_vectors(
    base: Location, student: pytorch.Model, teacher_tokenizer: PieceTokenizer, spellings: list[str]
) -> Tensor:
    """Give each of the teacher's pieces the mean vector of the student's pieces that spell it."""
    tokenizer = pytorch.with_offsets(pytorch.load_tokenizer(base))
    table = student.get_input_embeddings().weight.detach()
    pytorch.check_vocabulary(base.name, tokenizer, len(table))
    stem = max(_STEMS, key=lambda letter: letter in tokenizer.decode(tokenizer.encode(letter).ids))
    student_pieces = [_pieces_for(tokenizer, stem, spelling) for spelling in spellings]
    frame = PieceTokenizer(tokenizer.to_str())
    for piece in teacher_tokenizer.opening:
        student_pieces[piece] = list(frame.opening)
    for piece in teacher_tokenizer.closing:
        student_pieces[piece] = list(frame.closing)

    vectors = []
    for pieces in student_pieces:
        if pieces:
            vectors.append(table[pieces].mean(0))
        else:
            vectors.append(table.mean(0))
    return torch.stack(vectors)


def fold_embeddings(student: pytorch.Model) -> None:
    """Make the student a plain model of its architecture."""
    borrowed = student.get_input_embeddings()
    every_piece = torch.arange(len(borrowed.pretrained), device=borrowed.pretrained.device)
    with torch.no_grad():
        table = borrowed(every_piece)
    plain = nn.Embedding(len(table), table.shape[1], device=table.device)
    plain.weight.data = table
    student.set_input_embeddings(plain)


def _pieces_for(tokenizer: Tokenizer, stem: str, spelling: str) -> list[int]:
    """Tokenise a spelling, which has a space in front if it starts a word."""
    encoding = tokenizer.encode(stem + spelling, add_special_tokens=False)
    pieces = []
    tokens = zip(encoding.ids, encoding.offsets, encoding.attention_mask, strict=True)
    for piece, (_, end), is_real in tokens:
        if is_real and end > len(stem):
            pieces.append(piece)
    return pieces


def _shape(spelling: str) -> list[bool]:
    """Tell whether it starts a word, starts with a capital, is in capitals, is in lower case."""
    written = spelling.strip()
    is_capitals = written.isupper() and len(written) > 1
    return [spelling != written, written[:1].isupper(), is_capitals, written.islower()]
