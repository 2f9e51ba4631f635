import xml.etree.ElementTree as ET

import pytest
from scipy import stats

from surespan import InputError
from surespan.eval.study.render import plot, tables
from surespan.eval.study.results import (
    Figures,
    MethodResults,
    SeedResult,
    SeedStatistics,
    StudyResults,
    summarise,
)
from tests.support import edit_json


def results_of(**f1s):
    def seed(number, f1):
        figures = Figures(f1=f1, ece=None, mce=0.5, auprc=0.5, brier=0.5)
        return SeedResult(seed=number, best_epoch=1, dev_f1=0.5, tests={"news": figures})

    shared = {"base_model": {"name": "m"}, "settings": {}, "confidence": "none", "trials": 0}
    methods = {
        name: MethodResults(**shared, tuned={}, seeds=[seed(*pair) for pair in enumerate(values)])
        for name, values in f1s.items()
    }
    return StudyResults(baseline=next(iter(f1s)), data={}, libraries={}, methods=methods)


def test_a_worked_example_and_scipys_paired_test():
    ours, theirs = [0.82, 0.86, 0.87], [0.80, 0.83, 0.83]
    found = summarise(dict(enumerate(ours)), dict(reversed(list(enumerate(theirs)))))
    assert (found.mean, found.difference) == pytest.approx((0.85, 0.03))
    assert found.deviation == pytest.approx(0.0007**0.5)
    # t is 3 * sqrt(3), and with two degrees of freedom p is 1 - t / sqrt(t^2 + 2).
    assert found.p == pytest.approx(1 - (27 / 29) ** 0.5)
    assert found.p == pytest.approx(stats.ttest_rel(ours, theirs).pvalue)


def test_what_cannot_be_worked_out_is_none():
    assert summarise({}, {0: 1}) == SeedStatistics(0, None, None, None, None)
    assert summarise({0: 0.5}, {0: 0.25}) == SeedStatistics(1, 0.5, None, 0.25, None)
    assert summarise({0: 0.1, 1: 0.2}, {0: 0.1, 1: 0.2}).p is None


def test_the_table_marks_what_differs_and_what_is_missing():
    text = tables(results_of(ce=[0.8, 0.83, 0.83], mom=[0.82, 0.86, 0.87], odd=[0.8, None, 0.9]))
    assert "| ce | 82.00 ± 1.73 | - |" in text
    assert "| mom | **85.00 ± 2.65** (p 0.035) | - | 50.00 ± 0.00 |" in text
    assert "| odd | 85.00 ± 7.07 (2 seeds, p 0.500) |" in text


def test_names_stay_text():
    results = results_of(**{"a|<b>": [0.1, 0.2], "$\\nope$ -->\n": [0.2, 0.4]})
    assert "| a&#124;&#60;b> |" in tables(results)
    assert len({line.count(" | ") for line in tables(results).split("\n\n")[1].splitlines()}) == 1
    assert "| a|<b> |" in tables(results, escape=str)


@pytest.mark.filterwarnings("error:Glyph")
def test_the_plot_holds_names_as_text_in_any_script():
    names = ["a|<b>", "$\\nope$ -->", "提案手法", "हिन्दी"]
    drawn = ET.fromstring(plot(results_of(**{name: [0.1, 0.2] for name in names})))
    assert set(names) <= {text.text for text in drawn.findall(".//{*}text")}


def test_results_without_their_baseline_are_refused(tmp_path):
    results_of(ce=[0.1, 0.2], mom=[0.1, 0.2]).write(path := tmp_path / "results.json")
    edit_json(path, lambda results: results["methods"].pop("ce"))
    with pytest.raises(InputError, match="the baseline 'ce' is not among the methods"):
        StudyResults.read(path)
