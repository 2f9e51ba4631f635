"""Running a model on PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from surespan.backends.backend import Backend
from surespan.backends.base import Device, Hidden, Ids, Output, Stage, unusable_device
from surespan.backends.pytorch.checkpoints import Model
from surespan.backends.pytorch.exits import Exits
from surespan.errors import BackendError, first_line


class TorchStage(Stage):
    """Runs a model in fp32, on whichever device it is on.

    transformers cannot stop between layers. So with exits, this stage runs them all, answers with
    the first exit's logits, and hands those of the later heads on in place of hidden states.

    Args:
        model: A token classifier. It is not copied, so the stage follows its training.
        exits: Its early heads, if it has any.
        dropout: Whether to leave dropout on.
    """

    def __init__(self, model: Model, exits: Exits | None = None, *, dropout: bool = False) -> None:
        self.model = model
        self.exits = exits
        self._dropout = dropout
        self.device = model.device.type
        self.provider = f"pytorch:{self.device}"
        self.is_gpu = self.device != "cpu"
        self.max_batch_tokens = 512
        if self.is_gpu:
            self.max_batch_tokens = 16_384
            self.max_padding_share = 0.6

    def forward(self, pieces: Ids, mask: Ids, _hidden: Hidden | None, _single: bool, /) -> Output:
        self.model.train(self._dropout)
        try:
            with torch.no_grad():
                output = self.model(
                    input_ids=torch.from_numpy(pieces).to(self.model.device),
                    attention_mask=torch.from_numpy(mask).to(self.model.device),
                    output_hidden_states=bool(self.exits),
                )
                logits = output.logits
                if self.exits:
                    early = self.exits(self.exits.inputs(output.hidden_states))
                    logits = torch.cat([*early, logits], dim=-1)
        except (IndexError, RuntimeError, ValueError) as error:
            raise BackendError(
                f"{self.provider} failed on a batch of shape {pieces.shape} ({first_line(error)}). "
                "Check that the tokenizer is the model's own, or choose another device."
            ) from error
        return self._first_of(logits.float().cpu().numpy())

    def _first_of(self, logits: Hidden) -> Output:
        """Part the logits of the first head from those of any others, which lie beside them."""
        tags = self.model.config.num_labels
        if logits.shape[-1] == tags:
            return Output(logits)
        return Output(logits[..., :tags], logits[..., tags:])


class _LaterHead(TorchStage):
    """Answers with logits that the first stage has worked out."""

    continues = True

    def forward(self, _pieces: Ids, _mask: Ids, hidden: Hidden | None, _single: bool, /) -> Output:
        assert hidden is not None
        return self._first_of(hidden)


def stages_of(model: Model, exits: Exits) -> list[Stage]:
    """Return a stage for each exit, and one for the model's own head."""
    return [TorchStage(model, exits), *(_LaterHead(model, exits) for _ in exits)]


def backend_of(model: Model) -> Backend:
    """Return a backend whose one stage is this token classifier, on the device that it is on."""
    return Backend(TorchStage(model))


def last_stage(backend: Backend) -> TorchStage:
    """Return the last stage of a run's backend, or a checkpoint's, with its model and exits."""
    stage = backend.stage(backend.stage_count - 1)
    assert isinstance(stage, TorchStage)
    return stage


def model_of(backend: Backend) -> Model:
    """Return the model behind the last stage of a run's backend, or a checkpoint's."""
    return last_stage(backend).model


def model_alone(backend: Backend, *, dropout: bool = False) -> Backend:
    """Return a backend with only the model of `model_of`, and no student or exit before it."""
    last = last_stage(backend)
    stage = TorchStage(last.model, dropout=dropout)
    stage.may_pad = last.may_pad
    return Backend(stage)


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
