"""What the manual says of the project itself."""

import re
import shlex

import pytest
import typer.main
from markdown_it import MarkdownIt

from surespan.cli import make_app
from surespan.eval.study.render import tables
from surespan.eval.study.results import StudyResults
from surespan.pipelines.compare import read_plan
from tests.support import ROOT

README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]
PAGES += sorted(ROOT.glob("docs/**/*.md"))
CARDS = sorted(ROOT.glob("surespan/artifacts/builtin/*/README.md"))
CARDS.append(ROOT / "recipes/builtin/README.md")
FLAG = r"--[a-z][\w-]*"


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def inline_tokens(page):
    children = []
    for token in tokens(page):
        children += token.children or []
    return children


def anchors(page):
    """The anchors that GitHub gives to the page's headings."""
    parsed = tokens(page)
    found = set()
    for index, token in enumerate(parsed):
        if token.type == "heading_open":
            title = parsed[index + 1].content
            found.add(re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-"))
    return found


def local_links(page):
    targets = re.findall(r'<img src="(.*?)"', page.read_text(encoding="utf-8"))
    for token in inline_tokens(page):
        targets.append(token.attrs.get("href") or token.attrs.get("src"))
    return [target for target in targets if target and "://" not in target]


def shown_commands():
    """The words after `surespan` in each command of the pages and of the recipes' comments."""
    scripts = [path.read_text(encoding="utf-8") for path in ROOT.glob("recipes/**/*.yaml")]
    for page in PAGES:
        scripts += [token.content for token in tokens(page) if token.info == "sh"]
    script = "\n".join(scripts).replace("\\\n", "")
    lines = re.findall(r"^(?:# )?surespan ([^#|\n]*)", script, re.MULTILINE)
    return [shlex.split(line) for line in lines]


@pytest.fixture(scope="module")
def flags_by_command():
    found = {}
    for name, command in typer.main.get_command(make_app()).commands.items():
        found[name] = set()
        for parameter in command.params:
            found[name].update(parameter.opts, parameter.secondary_opts)
    return found


@pytest.mark.parametrize("page", PAGES + CARDS, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for target in local_links(page):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), target


def test_the_readme_lists_every_page():
    contents = README.read_text(encoding="utf-8").partition("## Manual")[2]
    listed = {ROOT / name for name in re.findall(r"\(([\w/]+\.md)\)", contents)}
    assert listed == set(PAGES) - {README}


def test_every_command_that_is_shown_exists_and_has_those_flags(flags_by_command):
    shown = shown_commands()
    for name, *arguments in shown:
        assert set(re.findall(FLAG, " ".join(arguments))) <= flags_by_command[name], name
    assert {name for name, *_ in shown} == set(flags_by_command)


def test_the_reference_describes_only_flags_that_its_commands_have(flags_by_command):
    text = (ROOT / "docs/reference/commands.md").read_text(encoding="utf-8")
    sections = re.findall(r"^## (`.*?)\n(.*?)(?=^## |\Z)", text, re.MULTILINE | re.DOTALL)
    assert sections
    for heading, body in sections:
        known = set()
        for name in re.findall(r"`(\w+)`", heading):
            known |= flags_by_command[name]
        first_cells = re.findall(r"^\| (.*?) \|", body, re.MULTILINE)
        assert set(re.findall(FLAG, " ".join(first_cells))) <= known, heading


def test_the_manual_mentions_every_flag(flags_by_command):
    mentioned = set()
    for page in PAGES:
        mentioned.update(re.findall(FLAG, page.read_text(encoding="utf-8")))
    for name, flags in flags_by_command.items():
        # The manual names a switch that is on by default in its negative form.
        missing = {flag for flag in flags - mentioned if flag.startswith("--")}
        assert {flag.replace("--", "--no-", 1) for flag in missing} <= mentioned, name


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_every_source_file_that_is_named_exists(page):
    names = []
    for token in inline_tokens(ROOT / page):
        if token.type == "code_inline" and re.fullmatch(r"[\w/]+\.py", token.content):
            names.append(token.content)
    assert names
    for name in names:
        assert (ROOT / name).is_file() or (ROOT / "surespan" / name).is_file(), name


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
