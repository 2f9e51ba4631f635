"""Training in bf16. Trainer does that on a GPU, but on a CPU it would also score the dev set so."""

import torch

from surespan.backends.pytorch import Model

# Below this hidden size, converting the numbers costs more than the faster products save.
_SMALLEST_HIDDEN_SIZE = 256


def has_bf16(device: torch.device) -> bool:
    """Tell whether the device computes in bf16 natively, with no emulation."""
    if device.type == "cpu":
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return bool(torch.cuda.is_bf16_supported(including_emulation=False))


def mixed_precision(device: torch.device, *, wanted: bool) -> torch.autocast:
    """Return a block that computes in bf16, if that is `wanted` and the device has it."""
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and has_bf16(device))


def gains_from_cpu_bf16(model: Model) -> bool:
    """Tell whether the model is on a CPU on which it trains faster in bf16."""
    is_wide = getattr(model.config, "hidden_size", 0) >= _SMALLEST_HIDDEN_SIZE
    return model.device.type == "cpu" and has_bf16(model.device) and is_wide
