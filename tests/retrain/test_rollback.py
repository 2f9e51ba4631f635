import json

import bentoml
import pytest

from surespan.artifacts.promotion import rollback
from surespan.artifacts.store import Versions
from tests.support import contents, mode
from tests.support.retraining import new_name, store


@pytest.fixture
def three(first):
    versions = Versions(new_name())
    return versions, [store(versions, first[0].out / "bundle") for _ in range(3)]


def latest(versions):
    return str(bentoml.models.get(f"{versions.name}:latest").tag)


def test_it_goes_back_step_by_step_and_forward_by_name(three, cli):
    versions, (a, b, c) = three
    assert json.loads(cli("rollback", versions.name, "--json").out) == {"latest": b, "was": c}
    assert (cli("rollback", versions.name).code, latest(versions)) == (0, a)
    done = cli("rollback", versions.name)
    assert (done.code, f"{c} (rolled back)" in done.err, latest(versions)) == (2, True, a)
    assert (cli("rollback", versions.name, "--to", c).code, latest(versions)) == (0, c)
    assert [(v.tag, v.rolled_back) for v in versions.all()] == [(a, False), (b, True), (c, False)]
    assert (cli("rollback", versions.name).code, latest(versions)) == (0, a)


def test_pruning_an_old_version_does_not_bring_the_bad_one_back(three, cli):
    versions, (a, b, _) = three
    cli("rollback", versions.name)
    bentoml.models.delete(a)
    assert latest(versions) == b


def test_a_version_keeps_its_files_and_their_permissions(three):
    versions, (_, b, _) = three
    folder = versions.all()[1].folder
    (folder / "model_card.md").write_text("a card")
    before = contents(folder)
    assert rollback(versions.name).latest == b
    after = contents(folder)
    del before[folder / "model.yaml"], after[folder / "model.yaml"]
    assert after == before
    # As open as any new folder, so that a server can be another user.
    assert mode(folder) == mode(versions.folder)


def test_a_mark_of_an_earlier_release_holds_until_that_version_is_restored(three):
    versions, (a, b, c) = three
    with (versions.all()[1].folder / "model.yaml").open("r+") as info:
        marked = info.read().replace("metadata:\n", "metadata:\n  rolled_back: true\n")
        info.seek(0)
        info.write(marked)
    assert rollback(versions.name).latest == a
    rollback(versions.name, to=b)
    assert [version.tag for version in versions.all() if version.rolled_back] == [c]


def test_a_latest_from_the_future_is_not_silently_kept(three, cli):
    versions, (_, _, c) = three
    info = versions.latest().folder / "model.yaml"
    info.write_text(info.read_text().replace("creation_time: '20", "creation_time: '29"))
    done = cli("rollback", versions.name)
    assert (done.code, "Correct this machine's clock" in done.err) == (2, True)
    assert latest(versions) == c


def test_it_refuses_a_damaged_or_unknown_version(three, cli):
    versions, (_, _, c) = three
    (versions.all()[1].folder / "model.onnx").write_bytes(b"torn")
    for arguments, message in [
        ([versions.name], "model.onnx does not match its hash"),
        ([versions.name, "--to", "v1"], f"no version 'v1'. The newest are {c}"),
        (["nothing"], "model store has no 'nothing'"),
        ([c], "not a BentoML model name"),
    ]:
        done = cli("rollback", *arguments)
        assert (done.code, message in done.err, latest(versions)) == (2, True, c), done.err


def test_it_repairs_a_latest_that_another_tool_left_empty(three, cli):
    versions, (a, _, _) = three
    (versions.folder / "latest").write_text("")
    done = cli("rollback", versions.name)
    assert (done.code, "--to VERSION" in done.err) == (2, True)
    assert cli("rollback", versions.name, "--to", a.partition(":")[2]).code == 0
    assert latest(versions) == a
