"""A study file to the figures of each method, seed and test set."""

from surespan.pipelines.compare.outputs import write_summary
from surespan.pipelines.compare.plan import Plan, read_plan
from surespan.pipelines.compare.running import compare

__all__ = ["Plan", "compare", "read_plan", "write_summary"]
