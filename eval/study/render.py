"""A study's results as Markdown tables and as a plot. Names in them stay plain text."""

import statistics
from collections import Counter
from collections.abc import Callable

import numpy as np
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


def tables(results: StudyResults, escape: Callable[[str], str] = as_text) -> str:
    baseline, seeds = escape(results.baseline), len(results.methods[results.baseline].seeds)
    parts = [
        f"Points out of 100: the mean and standard deviation over {seeds} seeds, and the p-value "
        f"of a paired t-test against {baseline}. Bold is p < {SIGNIFICANCE}, with no correction "
        "for the number of tests."
    ]
    for name, method in results.methods.items():
        for fallback, count in Counter(r.fallback for r in method.seeds if r.fallback).items():
            parts.append(
                f"**The confidence of {escape(name)} is `{fallback}` in {count} of {seeds} "
                f"seeds**: the dev set is too small to fit `{method.confidence}`."
            )
    for test, methods in summaries(results).items():
        rows = [
            [escape(name), *(_cell(s, seeds) for s in m.values())] for name, m in methods.items()
        ]
        parts.append(markdown_table([[f"on {escape(test)}", *METRICS.values()], *rows]))

    shown = 3 if results.train_perplexity is None else 4
    rows = [[escape(name), *_training(method)][:shown] for name, method in results.methods.items()]
    perplexity = f"perplexity of new examples (train: {results.train_perplexity or 0:.0f})"
    parts.append(markdown_table([["method", "dev F1", "chosen on dev", perplexity][:shown], *rows]))
    return "\n\n".join(parts) + "\n"


def plot(results: StudyResults) -> str:
    """A panel for each test set and metric, with each seed's figure and the mean and deviation."""
    names, by_test = list(results.methods), summaries(results)
    height = len(by_test) * (0.8 + 0.22 * len(names))
    figure = Figure(figsize=(11, height), layout="constrained")
    panels = figure.subplots(len(by_test), len(METRICS), sharey=True, squeeze=False)
    for row, (test, methods) in zip(panels, by_test.items(), strict=True):
        for axes, (metric, title) in zip(row, METRICS.items(), strict=True):
            axes.set_title(f"{title} on {printable(test)}", fontsize=10, parse_math=False)
            for place, name in enumerate(names):
                found = methods[name][metric]
                if found.mean is None:
                    continue
                values = 100 * np.array([*results.values(name, test, metric).values()])
                axes.plot(values, [place] * len(values), "|", color="#888888")
                spread, colour = 100 * (found.deviation or 0), "#1f66b0"
                face = colour if _differs(found) else "white"
                axes.errorbar(100 * found.mean, place, xerr=spread, fmt="o", c=colour, mfc=face)
                if name == results.baseline:
                    axes.axvline(100 * found.mean, color="#888888", linestyle=":", linewidth=1)
        row[0].set_yticks(range(len(names)), list(map(printable, names)), parse_math=False)
    panels[0, 0].set_ylim(len(names) - 0.5, -0.5)
    note = (
        f"ticks: seeds; bars: standard deviation; filled: p < {SIGNIFICANCE} against the baseline"
    )
    figure.supxlabel(note, fontsize=9)
    return svg_of(figure)


def _cell(found: SeedStatistics, seeds: int) -> str:
    text = points(found.mean)
    if found.deviation is not None:
        text += f" ± {points(found.deviation)}"
    notes = [f"{found.seeds} seeds"] if 0 < found.seeds < seeds else []
    if found.p is not None:
        notes.append("p < 0.001" if found.p < 0.001 else f"p {found.p:.3f}")
    text = f"**{text}**" if _differs(found) else text
    return f"{text} ({', '.join(notes)})" if notes else text


def _differs(found: SeedStatistics) -> bool:
    return found.p is not None and found.p < SIGNIFICANCE


def _training(method: MethodResults) -> list[str]:
    tuned = ", ".join(f"`{name}` {value:.3g}" for name, value in method.tuned.items())
    scored = [result.perplexity for result in method.seeds if result.perplexity is not None]
    return [
        points(statistics.fmean(result.dev_f1 for result in method.seeds)),
        f"{tuned} ({method.trials} trials)" if tuned else "",
        f"{statistics.fmean(scored):.0f}" if scored else "",
    ]
