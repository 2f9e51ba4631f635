"""F1 against speed, with every contender on one plot."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from surespan.eval.bench.in_process import Measurement
from surespan.eval.report.charts import svg_of
from surespan.io.outputs import marked

SPEED_PLOT = marked("a plot of speed", rb"(?s)\A<\?xml.*>sentences a second<")
_SHAPES = "os^Dv"


def speed_plot(contenders: Mapping[str, Measurement]) -> str:
    """Each point is the median of the rounds, and its bar their range."""
    figure = Figure(figsize=(7.6, 4), layout="constrained")
    axes = figure.subplots()
    for number, (name, found) in enumerate(contenders.items()):
        speed, is_ours = found.sentences_per_second, found.batch_size is None
        axes.errorbar(
            speed,
            100 * (found.f1 or 0),
            xerr=[[speed - min(found.each_round)], [max(found.each_round) - speed]],
            fmt=_SHAPES[number % len(_SHAPES)],
            fillstyle="full" if is_ours else "none",
            label=name,
        )
    axes.set(xscale="log", xlabel="sentences a second", ylabel="F1")
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)),
        major_formatter=ScalarFormatter(),
        minor_formatter=NullFormatter(),
    )
    axes.grid(alpha=0.2)
    figure.legend(loc="outside right upper", frameon=False)
    return svg_of(figure)
