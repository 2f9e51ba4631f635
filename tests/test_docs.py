"""What the manual says of the project itself."""

import re
import shlex

import pytest
import typer.main
from markdown_it import MarkdownIt

from surespan.cli import app
from surespan.eval.study.render import tables
from surespan.eval.study.results import StudyResults
from surespan.pipelines.compare import read_plan
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    parsed = tokens(page)
    titles = (parsed[at + 1].content for at, t in enumerate(parsed) if t.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in inline]
    targets += re.findall(r'<img src="(.*?)"', page.read_text(encoding="utf-8"))
    for target in (target for target in targets if target and "://" not in target):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), target


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/(\w+\.md)\)", PAGES[0].read_text().partition("## Manual")[2])
    assert set(listed) == {page.name for page in PAGES[2:]}


def test_every_command_that_is_shown_exists_and_has_those_flags():
    commands = typer.main.get_command(app).commands
    shown = [t.content for page in PAGES for t in tokens(page) if t.info == "sh"]
    shown += [path.read_text() for path in ROOT.glob("recipes/**/*.yaml")]
    lines = re.findall(r"^(?:# )?surespan ([^#|\n]*)", "\n".join(shown).replace("\\\n", ""), re.M)
    assert len(lines) > 40
    for name, *arguments in map(shlex.split, lines):
        known = {flag for p in commands[name].params for flag in (*p.opts, *p.secondary_opts)}
        assert set(re.findall(r"--[\w-]+", " ".join(arguments))) <= known, name


@pytest.mark.parametrize(
    "name", sorted(path.parent.name for path in ROOT.glob("studies/*/results.json"))
)
def test_a_studys_tables_come_from_its_results_and_those_from_its_file(name):
    folder = ROOT / "studies" / name
    plan = read_plan(folder.with_suffix(".yaml"))
    results = StudyResults.read(folder / "results.json")
    assert (folder / "tables.md").read_text(encoding="utf-8") == tables(results)
    assert list(results.methods) == list(plan.methods)
    tuned = {key for other in results.methods.values() for key in other.tuned}
    for method, config in plan.untuned().items():
        ran = results.methods[method]
        left_out = {"seed", *tuned}
        if "epochs" not in config.model_fields_set:
            left_out |= {"epochs", "batch_size", "patience", "augment"} - config.model_fields_set
        settings = {k: v for k, v in config.identity().items() if k not in left_out}
        assert settings.items() <= ran.settings.items()
        assert [result.seed for result in ran.seeds] == plan.seeds
