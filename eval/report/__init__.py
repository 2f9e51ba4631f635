"""An evaluation as one self-contained HTML page."""

from surespan.eval.report.charts import DIAGRAM, reliability_diagram
from surespan.eval.report.page import REPORT, render_report

__all__ = ["DIAGRAM", "REPORT", "reliability_diagram", "render_report"]
