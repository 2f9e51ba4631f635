import json
import signal
import subprocess
import time

import pytest

from surespan import InputError
from surespan.bulk.journal import Journal
from surespan.pipelines.predict import predict
from tests.support import write_jsonl
from tests.support.bulk import numbered_records, start


def journals(out):
    return list(out.with_name(f".{out.name}.partial").glob("*.answers"))


def wait_for_chunks(process, out, count):
    while not any(path.read_bytes().count(b"\n") >= count for path in journals(out)):
        assert process.poll() is None
        time.sleep(0.01)


def test_after_kills_the_output_is_that_of_an_unbroken_run(bundle, tmp_path):
    # The padding closes a chunk at every 200 rows.
    records = [record | {"padding": "x" * 4_900} for record in numbered_records(1_000)]
    records[100::250] = [{"id": "bad"}] * 4
    source, out, whole = write_jsonl(tmp_path / "in", records), tmp_path / "out", tmp_path / "whole"
    predict(bundle, source, out=whole, review=tmp_path / "whole.json")
    old = whole.read_text().splitlines()[0]
    out.write_text(old)
    for chunks, stop in [(1, signal.SIGKILL), (2, signal.SIGTERM), (3, signal.SIGKILL)]:
        with start(bundle, "-", "--out", out, stdin=subprocess.PIPE) as process:
            # With its input still open it cannot finish, and it is stopped in the next chunk.
            process.stdin.write(source.read_bytes()[: 1_000_000 * (chunks + 1) + 100_000])
            process.stdin.flush()
            wait_for_chunks(process, out, chunks)
            with pytest.raises(InputError, match="another command is writing"):
                predict(bundle, source, out=out)
            process.send_signal(stop)
            assert process.wait() in (-stop, 128 + stop)
        assert out.read_text() == old

    summary = predict(bundle, source, out=out, review=tmp_path / "out.json")
    assert 600 <= summary.resumed < summary.rows == 1_000
    assert summary.bad_rows == 4
    assert out.read_bytes() == whole.read_bytes()
    assert [json.loads(line)["id"] for line in out.open()] == [record["id"] for record in records]
    assert (tmp_path / "out.json").read_bytes() == (tmp_path / "whole.json").read_bytes()
    assert not list(tmp_path.glob(".*"))


@pytest.fixture
def stopped(bundle, tmp_path, monkeypatch):
    """Three chunks of ten rows have been answered. Returns a function that finishes the job."""
    monkeypatch.setattr("surespan.bulk.rows._CHUNK_ROWS", 10)
    source = write_jsonl(tmp_path / "in", [*numbered_records(29), {}])
    with pytest.raises(InputError, match="max-bad-rows"):
        predict(bundle, source, out=tmp_path / "out", max_bad_rows=0)

    def finish(model=bundle, **options):
        resumed = predict(model, source, out=tmp_path / "out", **options).resumed
        assert predict(model, source, out=tmp_path / "whole", **options).resumed == 0
        assert (tmp_path / "out").read_bytes() == (tmp_path / "whole").read_bytes()
        return resumed

    return finish


@pytest.mark.parametrize(
    ("damage", "resumed"),
    [
        (lambda lines: lines, 30),
        (lambda lines: [*lines[:2], lines[2][:-1]], 20),
        (lambda lines: [lines[0], lines[1][:80]], 10),
        (lambda lines: [lines[0], lines[1].replace(b"0.", b"1."), lines[2]], 10),
        (lambda lines: [b"\0" * 99], 0),
    ],
)
def test_a_torn_journal_is_used_as_far_as_it_is_whole(stopped, tmp_path, damage, resumed):
    [journal] = journals(tmp_path / "out")
    journal.write_bytes(b"".join(damage(journal.read_bytes().splitlines(keepends=True))))
    assert stopped() == resumed


@pytest.mark.parametrize(
    ("change", "resumed"),
    [
        (lambda records: records[:5], 0),
        (lambda records: records[:20], 20),
        (lambda records: [*records[:15], {"text": "Ann"}, *records[15:]], 10),
        (lambda records: [record | {"id": "new"} for record in records], 20),
    ],
)
def test_answers_are_used_only_for_the_same_texts(stopped, tmp_path, change, resumed):
    write_jsonl(tmp_path / "in", change(numbered_records(45)))
    assert stopped() == resumed


def test_other_filters_and_formats_use_the_answers(stopped):
    assert stopped(threshold=0.5, labels=["PER"], out_format="parquet") == 30


def test_another_model_does_not(stopped, checkpoint):
    assert stopped(checkpoint) == 0


def test_the_answers_of_a_built_in_model_are_named_before_another_starts_anew(tmp_path, caplog):
    (tmp_path / "91c658fe6ac22054.answers").write_bytes(b"answers\n")
    Journal(tmp_path, "91c658fe6ac22054")
    assert not caplog.text
    Journal(tmp_path, "0123456789abcdef")
    assert "those of the model bert-base-ner" in caplog.text
