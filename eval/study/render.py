"""A study's results as Markdown tables and as a plot. Names in them stay plain text."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surespan.eval.report.charts import svg_of
from surespan.eval.study.results import (
    METRICS,
    SIGNIFICANCE,
    MethodResults,
    SeedStatistics,
    StudyResults,
    summaries,
)
from surespan.formatting import as_text, markdown_table, points, printable

_BLUE = "#1f66b0"
_GREY = "#888888"

# One test set's statistics, by method and metric.
_TestSummary = Mapping[str, Mapping[str, SeedStatistics]]


def tables(results: StudyResults, escape: Callable[[str], str] = as_text) -> str:
    """Return Markdown with a table for each test set, and one on training.

    Args:
        results: The study's.
        escape: Makes the name of a method or a test set safe to show.
    """
    seeds = len(results.methods[results.baseline].seeds)
    parts = [
        f"Points out of 100: the mean and standard deviation over {seeds} seeds, and the p-value "
        f"of a paired t-test against {escape(results.baseline)}. Bold is p < {SIGNIFICANCE}, with "
        "no correction for the number of tests."
    ]
    for name, method in results.methods.items():
        parts.extend(_fallback_notes(escape(name), method, seeds))
    for test, summary in summaries(results).items():
        rows = [[f"on {escape(test)}", *METRICS.values()]]
        for name, by_metric in summary.items():
            cells = [_cell(figure, seeds) for figure in by_metric.values()]
            rows.append([escape(name), *cells])
        parts.append(markdown_table(rows))
    parts.append(_training_table(results, escape))
    return "\n\n".join(parts) + "\n"


def plot(results: StudyResults) -> str:
    """Return an SVG with a panel for each test set and metric, which shows each seed's figure."""
    names = list(results.methods)
    labels = [printable(name) for name in names]
    by_test = summaries(results)
    height = len(by_test) * (0.8 + 0.22 * len(names))
    figure = Figure(figsize=(11, height), layout="constrained")
    panels = figure.subplots(len(by_test), len(METRICS), sharey=True, squeeze=False)
    for row, (test, summary) in zip(panels, by_test.items(), strict=True):
        for axes, (metric, title) in zip(row, METRICS.items(), strict=True):
            axes.set_title(f"{title} on {printable(test)}", fontsize=10, parse_math=False)
            _draw_panel(axes, results, summary, test, metric)
        row[0].set_yticks(range(len(names)), labels, parse_math=False)
    panels[0, 0].set_ylim(len(names) - 0.5, -0.5)
    note = (
        f"ticks: seeds; bars: standard deviation; filled: p < {SIGNIFICANCE} against the baseline"
    )
    figure.supxlabel(note, fontsize=9)
    return svg_of(figure)


def _draw_panel(
    axes: Axes, results: StudyResults, summary: _TestSummary, test: str, metric: str
) -> None:
    for place, name in enumerate(results.methods):
        figure = summary[name][metric]
        if figure.mean is None:
            continue
        values = 100 * np.array(list(results.values(name, test, metric).values()))
        axes.plot(values, [place] * len(values), "|", color=_GREY)
        spread = 100 * (figure.deviation or 0)
        face = _BLUE if _is_significant(figure) else "white"
        axes.errorbar(100 * figure.mean, place, xerr=spread, fmt="o", c=_BLUE, mfc=face)
        if name == results.baseline:
            axes.axvline(100 * figure.mean, color=_GREY, linestyle=":", linewidth=1)


def _fallback_notes(name: str, method: MethodResults, seeds: int) -> Iterator[str]:
    fallbacks = Counter(result.fallback for result in method.seeds if result.fallback)
    for fallback, count in fallbacks.items():
        yield (
            f"**The confidence of {name} is `{fallback}` in {count} of {seeds} seeds**: the dev "
            f"set is too small to fit `{method.confidence}`."
        )


def _cell(figure: SeedStatistics, seeds: int) -> str:
    text = points(figure.mean)
    if figure.deviation is not None:
        text += f" ± {points(figure.deviation)}"
    if _is_significant(figure):
        text = f"**{text}**"
    notes = []
    if 0 < figure.seeds < seeds:
        notes.append(f"{figure.seeds} seeds")
    if figure.p is not None:
        notes.append("p < 0.001" if figure.p < 0.001 else f"p {figure.p:.3f}")
    if notes:
        text += f" ({', '.join(notes)})"
    return text


def _is_significant(figure: SeedStatistics) -> bool:
    return figure.p is not None and figure.p < SIGNIFICANCE


def _training_table(results: StudyResults, escape: Callable[[str], str]) -> str:
    header = ["method", "dev F1", "chosen on dev"]
    if results.train_perplexity is not None:
        header.append(f"perplexity of new examples (train: {results.train_perplexity:.0f})")
    rows = [header]
    for name, method in results.methods.items():
        dev_f1 = statistics.fmean(result.dev_f1 for result in method.seeds)
        row = [escape(name), points(dev_f1), _tuned_cell(method)]
        if results.train_perplexity is not None:
            row.append(_perplexity_cell(method))
        rows.append(row)
    return markdown_table(rows)


def _tuned_cell(method: MethodResults) -> str:
    if not method.tuned:
        return ""
    values = ", ".join(f"`{name}` {value:.3g}" for name, value in method.tuned.items())
    return f"{values} ({method.trials} trials)"


def _perplexity_cell(method: MethodResults) -> str:
    measured = [result.perplexity for result in method.seeds if result.perplexity is not None]
    if not measured:
        return ""
    return f"{statistics.fmean(measured):.0f}"
