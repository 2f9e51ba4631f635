"""A study file to the figures of each method, seed and test set."""

from surespan.pipelines.compare.plan import Plan, read_plan
from surespan.pipelines.compare.running import RESULTS, TABLES, compare, write_summary

__all__ = ["RESULTS", "TABLES", "Plan", "compare", "read_plan", "write_summary"]
