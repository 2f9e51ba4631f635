"""Running a model on PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from surespan.backends.backend import Backend
from surespan.backends.base import Device, Ids, Logits, Stage, unusable_device
from surespan.backends.pytorch.checkpoints import Model
from surespan.errors import BackendError, first_line


class TorchStage(Stage):
    """Runs a model in fp32, on whichever device it is on.

    Args:
        model: A token classifier. It is not copied, so the stage follows its training.
        dropout: Whether to leave dropout on.
    """

    def __init__(self, model: Model, *, dropout: bool = False) -> None:
        self.model = model
        self._dropout = dropout
        self.device = model.device.type
        self.provider = f"pytorch:{self.device}"
        self.is_gpu = self.device != "cpu"
        self.max_batch_tokens = 512
        if self.is_gpu:
            self.max_batch_tokens = 16_384
            self.max_padding_share = 0.6

    def forward(self, pieces: Ids, mask: Ids, _single_thread: bool = False, /) -> Logits:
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


def backend_of(model: Model) -> Backend:
    """Return a backend whose one stage is this token classifier, on the device that it is on."""
    return Backend(TorchStage(model))


def model_of(backend: Backend) -> Model:
    """Return the model behind the last stage of a run's backend, or a checkpoint's."""
    stage = backend.stage(backend.stage_count - 1)
    assert isinstance(stage, TorchStage)
    return stage.model


def choose_device(device: Device) -> Device:
    """Return PyTorch's name for a device, or raise InputError if it was named and is missing."""
    if device in ("auto", "cuda") and torch.cuda.is_available():
        return "cuda"
    if device in ("auto", "cpu"):
        return "cpu"
    if device == "webgpu":
        problem = (
            "this needs PyTorch, and only a bundle runs on WebGPU. To run a model there, make a "
            "bundle with `surespan export`"
        )
    elif torch.version.cuda is None:
        problem = f"PyTorch {torch.__version__} was built without CUDA. Install a CUDA build"
    else:
        problem = "PyTorch finds no usable GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES"
    raise unusable_device(device, problem)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed PyTorch's random numbers for a block, and restore their state after it."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield
