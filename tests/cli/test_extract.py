import json
import subprocess
import sys

from surespan.cli import COMMANDS
from surespan.corpus import read_corpus
from tests.support import DEV, ROOT

TEXT = " ".join(read_corpus(DEV).texts[:6])


def test_arguments_as_a_table_and_as_json(cli, bundle, on_onnx):
    [found] = on_onnx.extract([TEXT])
    results = [{"entities": [entity.as_dict() for entity in found]}, {"entities": []}]
    reply = json.loads(cli("extract", TEXT, "", "--model", bundle, "--json").out)
    assert reply == {"model": on_onnx.model_id, "results": results}
    rows = [
        line.rsplit(None, 2) for line in cli("extract", TEXT, "--model", bundle).out.split("\n")
    ]
    assert rows[:-1] == [[e.text, e.label, f"{e.confidence:.2f}"] for e in found] != []


def test_standard_input_with_a_byte_order_mark(bundle, on_onnx):
    command = [sys.executable, "-m", "surespan", "extract", "--model", bundle, "--json"]
    printed = subprocess.check_output(command, input=TEXT.encode("utf-16"), cwd=ROOT)
    [result] = json.loads(printed)["results"]
    assert [e["start"] for e in result["entities"]] == [e.start for e in on_onnx.extract([TEXT])[0]]


def test_a_terminal_gets_colours_and_none_of_the_texts_own_escapes(cli, bundle, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True)
    out = cli("extract", f"{TEXT} \x1b]0;title\x07", "--model", bundle).out
    assert "\x1b[1m" in out
    assert "\x1b]" not in out


def test_a_sentence_in_place_of_a_file_points_here(cli, bundle):
    assert "surespan extract" in cli("predict", bundle, "Ann left Rome.", "--out", "-").err


def test_a_command_imports_no_other():
    script = (
        "import atexit, sys; from surespan.cli import main;"
        "atexit.register(lambda: print(*sys.modules)); main(['extract', '--help'])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert [name for name in COMMANDS if f"surespan.cli.{name}" in printed] == ["extract"]


def test_a_misspelt_command_gets_a_suggestion(cli):
    result = cli("extrcat")
    assert (result.code, "'extract'" in result.err) == (2, True)
