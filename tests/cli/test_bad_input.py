"""Bad input gets one message and exit 2, and changes nothing on disk."""

import shlex
import shutil
import socket

import pytest
from safetensors.numpy import load_file, save_file

from surespan.backends.onnx import cuda
from tests.support import DEV, contents, edit_json, tiny, write_jsonl


@pytest.fixture
def refused(cli, tmp_path, monkeypatch, run, bundle, encoder, checkpoint):
    """Run a command in a folder that holds copies of the models, and return its message."""
    for name, folder in {
        "run": run,
        "bundle": bundle,
        "encoder": encoder,
        "ckpt": checkpoint,
    }.items():
        shutil.copytree(folder, tmp_path / name)
    shutil.copy(DEV, tmp_path / "dev")
    drug = {"text": "Take aspirin", "entities": [{"start": 5, "end": 12, "label": "DRUG"}]}
    write_jsonl(tmp_path / "drugs", [drug])
    write_jsonl(tmp_path / "unlabelled", [{"text": "a", "entities": []}])
    (tmp_path / "typo.yaml").write_text("epoch: 3")
    (tmp_path / "broken.yaml").write_text("a: [")
    (tmp_path / "date.yaml").write_text("epochs: 2020-13-45")
    (tmp_path / "rivals").write_text("Ann B-PER B-ORG\nhas O O\nleft O O\n")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "mine.txt").write_text("precious")
    monkeypatch.chdir(tmp_path)

    def run_command(command):
        before = contents(tmp_path)
        result = cli(*shlex.split(command))
        assert (result.code, result.out) == (2, "")
        *notes, message = result.err.splitlines()
        assert message.startswith("error: ")
        expected = ("Leaving out", "Reading dev as JSON", "bundle/surespan.json was edited")
        assert all(note.startswith(expected) for note in notes)
        assert contents(tmp_path) == before
        return result.err

    return run_command


TRAIN = "train --train dev --dev dev --model encoder"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --train nope --dev dev --model encoder --out run", "nope does not exist"),
        ("train --train dev --dev drugs --model encoder --out run", "'DRUG'"),
        ("train --train unlabelled --dev dev --model encoder --out run", "has no entities"),
        ("train --train dev --dev dev --model ./nope --out run", "'./nope' does not exist"),
        ("train --train dev --dev dev --model bundle --out run", "is a bundle"),
        ("train --train dev", "needs --model, --out"),
        (f"{TRAIN} --out run --epochs 0", "'epochs': Input should be greater than or equal to 1"),
        (f"{TRAIN} --out run --config typo.yaml", "'epoch': no such field"),
        (f"{TRAIN} --out run --config broken.yaml", "not valid YAML"),
        (f"{TRAIN} --out run --config date.yaml", "not valid YAML"),
        (f"{TRAIN} --out notes", "would delete files that are not part of one (mine.txt)"),
        (f"{TRAIN} --out encoder", "--overwrite"),
        (f"{TRAIN} --out dev", "dev is a file"),
        (f"{TRAIN} --out dev/run", "cannot write"),
        ("calibrate encoder --data dev --out run", "no token-classification head"),
        ("calibrate ckpt --data drugs --out run --overwrite", "Its labels are LOC, MISC, ORG, PER"),
        ("calibrate ckpt --data nope --out run", "nope does not exist"),
        ("calibrate ckpt --out run", "give --data"),
        ("calibrate ckpt --preset dev --out run", "not valid JSON"),
        ("calibrate run --data dev --out new --save-preset dev", "is the input file"),
        ("calibrate run --data dev --out run --save-preset run/p.json", "lies in --out"),
        ("calibrate run --data dev --out new --target-precision 95", "95.0 is not between 0 and 1"),
        ("calibrate run --data dev --out new --per-label", "Add --target-precision"),
        ("calibrate run --data dev --out new --seen-in dev", "is not the corpus that"),
        ("calibrate bundle --data dev --out run", "holds a run"),
        ("export encoder --data dev --out bundle", "no token-classification head"),
        ("export run --data drugs --out bundle", "'DRUG'"),
        ("export run --data nope --out bundle", "nope does not exist"),
        ("export run --data dev --out run", "holds a run"),
        ("export bundle --data dev --out new", "is a bundle already"),
        ("export run --data dev --out bundle --precision fp32,fp8", "'fp8'"),
        ("export run --data dev --out bundle --exporter optimum", "[optimum] extra"),
        ("export run --data dev --out bundle --store 'My Model'", "not a BentoML model name"),
        ("parity bundle run --data dev", "Give the run first"),
        ("parity run bundle --data drugs", "'DRUG'"),
        ("evaluate bundle --data drugs", "'DRUG'"),
        ("evaluate bundle --data drugs --label-map DRUG", "as DATA=MODEL"),
        ("evaluate bundle --data drugs --label-map MISC=DRUG", "as DATA=MODEL"),
        ("evaluate bundle --data drugs --label-map DRUG=PILL", "'PILL'"),
        ("evaluate bundle --data drugs --labels PER", "has no such entity"),
        ("evaluate bundle --data drugs --labels DRUG", "no label 'DRUG'"),
        ("evaluate bundle --data dev --by colour", "has a field 'colour'"),
        ("evaluate bundle --data dev --report dev", "is the input file"),
        ("evaluate bundle --data dev --report bundle/surespan.json", "is the input file"),
        ("evaluate bundle --data dev --report x --diagram ./x", "Give each its own"),
        ("evaluate bundle --data dev --labels PER,ORG --label-map MISC=ORGG", "'ORGG'"),
        ("calibrate run --preset dev --out run --target-precision 0", "--preset alone"),
        ("evaluate bundle --data dev --threshold 2", "threshold 2"),
        ("evaluate bundle --data rivals", "line 1: columns 2 and 3 could each hold"),
        ("evaluate ~nobody-here/x --data dev", "does not exist"),
        ("evaluate bundle --data notes", "is a folder"),
        ("evaluate notes --data dev", "has no config.json"),
        ("evaluate dev --data dev", "dev is a file"),
        ("evaluate nope:latest --data dev", "model store has no 'nope:latest'"),
        ("bench run --data dev", "is not a bundle"),
        ("bench bundle --data dev", "Name it with --run"),
        ("bench bundle --data dev --rounds 0", "at least 1"),
        ("predict bundle nope --out drugs", "nope does not exist"),
        ("predict bundle dev --out new --text-field body", "dev, line 1: no field is named"),
        ("predict bundle dev --out dev", "is the input file"),
        ("predict bundle dev --out notes", "it is a folder"),
        ("predict bundle dev --out drugs --precision int8", "no precision 'int8'"),
        ("predict bundle dev --out drugs --labels PER,CITY", "no label 'CITY'"),
    ],
)
def test_commands(refused, command, message):
    assert message in refused(command)


def truncate(path):
    path.write_bytes(path.read_bytes()[:200])


def edited(**fields):
    return lambda path: edit_json(path, lambda content: content.update(fields))


def without_weights(prefix):
    def remove(path):
        kept = {name: w for name, w in load_file(path).items() if not name.startswith(prefix)}
        save_file(kept, path, metadata={"format": "pt"})

    return remove


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("bundle/model.onnx", truncate, "model.onnx does not match its hash"),
        ("bundle/model.onnx", lambda path: path.unlink(), "model.onnx is missing"),
        ("bundle/tokenizer.json", truncate, "tokenizer.json does not match"),
        ("bundle/surespan.json", truncate, "not valid JSON"),
        ("bundle/surespan.json", lambda path: path.unlink(), "damaged bundle"),
        ("bundle/surespan.json", lambda path: path.write_text("[]"), "format_version None"),
        ("bundle/surespan.json", edited(format_version=99, new=1), "99, and this surespan reads"),
        ("bundle/surespan.json", edited(word_rule="fine/9"), "'word_rule'"),
        ("bundle/surespan.json", edited(calibration={"temperature": 0}), "temperature"),
        ("bundle/surespan.json", edited(calibration={"temperature": 2}), "has temperature 1"),
        ("bundle/surespan.json", edited(calibration={"method": "span"}), "go together"),
        ("bundle/surespan.json", edited(tags=tiny.TAGS[::-1]), "not those of its config.json"),
        ("bundle/surespan.json", edited(labels=["PER"]), "are not those of tags"),
        ("bundle/surespan.json", edited(files={}), "no hash for config.json"),
        ("bundle/surespan.json", edited(files={"../dev": ""}), "should match pattern"),
        ("bundle/surespan.json", edited(graphs={}), "must list an fp32 graph"),
        ("bundle/surespan.json", edited(window={"size": 9000, "overlap": 0}), "window"),
        ("run/model.safetensors", truncate, "does not match its hash"),
        ("run/surespan.json", edited(format_version=99), "Upgrade surespan"),
        ("ckpt/model.safetensors", truncate, "cannot load"),
        ("ckpt/model.safetensors", without_weights("classifier"), "no token-classification head"),
        ("ckpt/model.safetensors", without_weights("bert.encoder.layer.1"), "is incomplete"),
        ("ckpt/tokenizer.json", lambda path: path.unlink(), "tokenizer"),
    ],
)
def test_damaged_models(refused, tmp_path, file, damage, message):
    damage(tmp_path / file)
    assert message in refused(f"predict {file.split('/')[0]} dev --out drugs")


@pytest.mark.skipif(not cuda.find_gpus().problem, reason="this machine has a GPU")
@pytest.mark.parametrize(
    "command",
    [f"{TRAIN} --out run", "export run --data dev --out bundle", "evaluate bundle --data dev"],
)
def test_cuda_without_a_gpu(refused, command):
    assert "device 'cuda' cannot be used" in refused(f"{command} --device cuda")


def test_serve_fails_before_it_starts(refused, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "cannot listen" in refused(f"serve bundle --port {port}")
    truncate(tmp_path / "bundle" / "surespan.json")
    assert "not valid JSON" in refused(f"serve bundle --port {port}")
