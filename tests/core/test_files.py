import os
import threading
from pathlib import Path

import pytest

from surespan import InputError
from surespan.io import files


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    target = tmp_path / "out"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), files.atomic_file(target) as stream:  # noqa: PT012
        stream.write("new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path):
    target, link = tmp_path / "out", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    with files.atomic_file(link) as stream:
        stream.write("new")
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    with files.atomic_file(pipe) as stream:
        stream.write("new")
    reader.join(10)
    assert pipe.is_fifo()
    assert received == ["new"]


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_folder_is_replaced_whole(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(files, "_exchange", lambda *_: False)
    target = tmp_path / "deep" / "out"
    for name in ("old", "new"):
        with files.atomic_directory(target) as draft:
            (draft / name).touch()
    assert sorted(target.parent.rglob("*")) == [target, target / "new"]


def test_a_descriptor_that_leads_to_a_file_is_added_to(tmp_path):
    log = tmp_path / "log"
    log.write_text("old ")
    with log.open("a") as held, files.atomic_file(Path(f"/dev/fd/{held.fileno()}")) as stream:
        stream.write("new")
    assert log.read_text() == "old new"


def test_a_loop_of_links_is_an_error(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    with pytest.raises(InputError, match="loop"):
        files.check_writable(tmp_path / "loop")
