"""Running a model on PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from surespan.backends.base import Backend, Device, Ids, Logits, no_cuda
from surespan.backends.pytorch.checkpoints import Model
from surespan.errors import BackendError, first_line


class TorchBackend(Backend):
    """Runs a model in fp32 on whichever device it is on, with or without dropout."""

    # The released names of `parallel_batches` and `max_batch_tokens`, as `in_lane` is below.
    lanes = 1
    piece_budget = property(
        lambda self: self.max_batch_tokens, lambda self, n: setattr(self, "max_batch_tokens", n)
    )

    def __init__(self, model: Model, *, dropout: bool = False) -> None:
        self.model, self._dropout = model, dropout
        self.device = model.device.type
        self.provider = f"pytorch:{self.device}"
        self.max_batch_tokens = 16_384 if self.device == "cuda" else 512

    def forward(self, pieces: Ids, mask: Ids, in_lane: bool = False) -> Logits:
        self.model.train(self._dropout)
        try:
            with torch.no_grad():
                output = self.model(
                    input_ids=torch.from_numpy(pieces).to(self.model.device),
                    attention_mask=torch.from_numpy(mask).to(self.model.device),
                )
        except (IndexError, RuntimeError, ValueError) as error:
            raise BackendError(
                f"{self.provider} failed on a batch of shape {pieces.shape} ({first_line(error)}). "
                "Check that the tokenizer is the model's own, or choose another device."
            ) from error
        logits: Logits = output.logits.float().cpu().numpy()
        return logits


def choose_device(device: Device) -> str:
    if device != "cpu" and torch.cuda.is_available():
        return "cuda"
    if device == "cuda":
        if torch.version.cuda is None:
            raise no_cuda(
                f"PyTorch {torch.__version__} was built without CUDA. Install a CUDA build"
            )
        raise no_cuda("PyTorch finds no usable GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES")
    return "cpu"


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed PyTorch's random numbers for a block, and restore their state after it."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield
