"""Every private name of BentoML and its uvicorn that surespan uses, and no other module may.

pyproject.toml bounds both to the versions that these were checked on. Before raising a bound,
run tests/serving/test_bentoml_compat.py, which also checks the undocumented hooks that we override.
"""

from _bentoml_sdk.models import BentoModel, Model  # type: ignore[import-untyped]
from bentoml._internal.configuration.containers import BentoMLContainer
from bentoml._internal.context import trace_context
from bentoml._internal.server.http.traffic import TimeoutMiddleware
from bentoml._internal.utils.analytics.usage_stats import do_not_track
from uvicorn.config import HTTP_PROTOCOLS
from uvicorn.protocols.http.h11_impl import H11Protocol

__all__ = [
    "HTTP_PROTOCOLS",
    "METRICS_FOLDER",
    "SEND_TRACE_ID",
    "STORE_FOLDER",
    "TRACE_EXPORTER",
    "BentoModel",
    "H11Protocol",
    "Model",
    "TimeoutMiddleware",
    "do_not_track",
    "trace_context",
]

# Each has `get` and `set`.
METRICS_FOLDER = BentoMLContainer.prometheus_multiproc_dir
STORE_FOLDER = BentoMLContainer.model_store_dir
TRACE_EXPORTER = BentoMLContainer.tracing.exporter_type
SEND_TRACE_ID = BentoMLContainer.http.response.trace_id
