"""An evaluation as one self-contained HTML page."""

from surespan.eval.report.charts import reliability_diagram
from surespan.eval.report.page import render_report

__all__ = ["reliability_diagram", "render_report"]
