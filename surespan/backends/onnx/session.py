"""What the stages on a CPU and on a GPU share."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from surespan.backends.base import Hidden, Ids, Output, Stage
from surespan.backends.onnx.provider import Provider
from surespan.errors import BackendError, first_line, whole_message

CPU_PROVIDER = "CPUExecutionProvider"
_FATAL_ONLY = 4

# What a stage's graph calls the hidden states that it reads, and those that it hands on.
HIDDEN_IN = "hidden_in"
HIDDEN_OUT = "hidden_out"

Inputs = dict[str, NDArray[Any]]


class OnnxStage(Stage):
    """A graph of this precision, in a session that was opened for this provider."""

    def __init__(
        self, provider: Provider, session: onnxruntime.InferenceSession, precision: str
    ) -> None:
        self._session = session
        self._input_names = input_names(session)
        self.continues = HIDDEN_IN in self._input_names
        self._output_names = ["logits"]
        if any(value.name == HIDDEN_OUT for value in session.get_outputs()):
            self._output_names.append(HIDDEN_OUT)
        self.provider = session.get_providers()[0]
        self.precision = precision
        self.device = provider.device
        self.is_gpu = provider.is_gpu
        self.max_batch_tokens = provider.max_batch_tokens
        self.max_padding_share = provider.max_padding_share

    def forward(
        self, pieces: Ids, mask: Ids, hidden: Hidden | None, single_thread: bool, /
    ) -> Output:
        try:
            return self._run(graph_inputs(self._input_names, pieces, mask, hidden), single_thread)
        except BackendError:
            raise
        except Exception as error:  # ONNX Runtime's errors derive from Exception alone.
            raise BackendError(
                f"{self.provider} failed on a batch of shape {pieces.shape} "
                f"({first_line(error)}). Export the bundle again, or choose another device."
            ) from error

    @abstractmethod
    def _run(self, inputs: Inputs, single_thread: bool) -> Output: ...


def input_names(session: onnxruntime.InferenceSession) -> set[str]:
    return {value.name for value in session.get_inputs()}


def graph_inputs(names: set[str], pieces: Ids, mask: Ids, hidden: Hidden | None = None) -> Inputs:
    """Return the feed of a graph with these inputs. Optimum's graphs also take token types."""
    inputs: Inputs = {"input_ids": pieces, "attention_mask": mask}
    if hidden is not None:
        inputs[HIDDEN_IN] = hidden
    if "token_type_ids" in names:
        inputs["token_type_ids"] = np.zeros_like(pieces)
    return inputs


def open_session(
    graph: Path,
    providers: list[object],
    *,
    plugin: tuple[object, dict[str, str]] | None = None,
    threads: int = 1,
    save_packed: Path | None = None,
) -> onnxruntime.InferenceSession:
    """Load a graph, or raise BackendError.

    Args:
        graph: The .onnx file.
        providers: As ONNX Runtime takes them: names, or pairs of a name and its options.
        plugin: In place of `providers`, the device of a provider that is a plugin, and its options.
        threads: How many threads share each operator.
        save_packed: Also write the graph here, with its weights laid out for its kernels.
    """
    options = onnxruntime.SessionOptions()
    # Its errors are raised as well, and reported by us.
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = threads
    # Each stage has its own threads, which would spin on the cores that the next stage needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if save_packed:
        options.optimized_model_filepath = str(save_packed)
        set_entry = options.add_session_config_entry
        set_entry("session.optimized_model_external_initializers_file_name", "weights")
        set_entry("session.save_external_prepacked_constant_initializers", "1")
    disabled_optimizers = []
    if providers == [CPU_PROVIDER]:
        # Export has fused what gains from it, and left the int8 graph's norms apart on purpose.
        disabled_optimizers.append("SkipLayerNormFusion")
    try:
        if plugin:
            device, settings = plugin
            options.add_provider_for_devices([device], settings)
            options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        return onnxruntime.InferenceSession(
            str(graph),
            options,
            providers=providers,
            disabled_optimizers=disabled_optimizers,
            # It would turn any failure on a GPU into a silent run on the CPU.
            enable_fallback=0,
        )
    except Exception as error:  # ONNX Runtime's errors derive from Exception alone.
        raise BackendError(
            f"ONNX Runtime {onnxruntime.__version__} cannot load {graph} "
            f"({whole_message(error)}). Upgrade it, or export the bundle again."
        ) from error
