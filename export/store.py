"""Publishing a bundle. The code is in the core, as `bentoml build` needs it too."""

from surespan.artifacts.store import add_to_store, check_store_name

__all__ = ["add_to_store", "check_store_name"]
