"""The queue, without a server. A backend that waits to be let go makes each order exact."""

import threading
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from surespan.backends.backend import Backend
from surespan.backends.base import Output, Stage
from surespan.confidence.efforts import Routing
from surespan.errors import BackendError
from surespan.serving.admission import OverloadedError
from surespan.serving.batcher import Batcher
from surespan.serving.device import SharedDevice

POISON = -1


class EchoStage(Stage):
    provider, max_batch_tokens = "test", 100

    def __init__(self, echo):
        self.echo = echo

    def forward(self, *batch):
        return Output(self.echo.forward(*batch))


class Echo(Backend):
    """Gives each piece its own id as its logit, and keeps the batches that it was given."""

    def __init__(self):
        super().__init__(EchoStage(self))
        self.batches, self.started, self.go = [], threading.Event(), threading.Event()

    def forward(self, pieces, mask, hidden, single_thread):
        self.batches.append(pieces)
        self.started.set()
        assert self.go.wait(30)
        return np.where(pieces == POISON, np.nan, pieces)[..., None].astype(np.float32)

    def owners(self):
        return [batch[:, 0].tolist() for batch in self.batches[1:]]


def busy():
    """A queue whose backend is held in a first batch."""
    backend = Echo()
    batcher = Batcher(backend, deadline_seconds=60)
    batcher.submit([[0]])
    assert backend.started.wait(30)
    return backend, batcher


def finish(backend, batcher):
    backend.go.set()
    batcher.close()


@settings(max_examples=60)
@given(st.lists(st.lists(st.integers(1, 130), max_size=12), max_size=8), st.booleans())
def test_each_job_gets_its_own_rows_from_batches_within_the_budget(lengths, may_pad):
    backend, batcher = busy()
    backend.stages[0].may_pad = may_pad
    jobs = [
        [[1 + 100 * job + row] * length for row, length in enumerate(rows)]
        for job, rows in enumerate(lengths)
    ]
    futures = [batcher.submit(rows) for rows in jobs]
    finish(backend, batcher)
    assert [[logits[:, 0].tolist() for logits in f.result(0).logits] for f in futures] == jobs
    assert sum(map(len, backend.owners())) == sum(map(len, jobs))
    for batch in backend.batches[1:]:
        assert len(batch) == 1 or batch.size <= backend.max_batch_tokens
        assert (batch > 0).mean() >= (0.9 if may_pad else 1) - 1e-9


def test_requests_that_wait_together_share_a_batch():
    backend, batcher = busy()
    for owner in (1, 2, 3):
        batcher.submit([[owner] * 20])
    finish(backend, batcher)
    assert backend.owners() == [[1, 2, 3]]


def test_a_short_request_does_not_wait_for_a_long_one():
    backend, batcher = busy()
    batcher.submit([[1] * 10] * 500)
    batcher.submit([[2] * 60])
    finish(backend, batcher)
    assert backend.owners().index([2]) == 1


def test_long_requests_share_by_pieces_and_not_by_rows():
    backend, batcher = busy()
    batcher.submit([[1] * 10] * 200)
    batcher.submit([[2] * 50] * 200)
    finish(backend, batcher)
    assert sum((batch == 1).sum() for batch in backend.batches[1:21]) == 1000


def test_a_stream_of_short_requests_does_not_starve_a_long_one():
    backend, batcher = busy()
    long = batcher.submit([[1] * 100] * 3)
    sent = []

    def send_another(_=None):
        if not long.done() and len(sent) < 1000:
            sent.append(batcher.submit([[2] * 10]))
            sent[-1].add_done_callback(send_another)

    send_another()
    backend.go.set()
    long.result(30)
    batcher.close()
    # Each counts as a sentence of 64 pieces.
    assert 3 <= len(sent) <= 6


def test_a_cancelled_request_is_dropped():
    backend, batcher = busy()
    assert batcher.submit([[1] * 10] * 50).cancel()
    batcher.submit([[2] * 10])
    finish(backend, batcher)
    assert backend.owners() == [[2]]


def test_a_row_that_fails_fails_only_its_own_request():
    backend, batcher = busy()
    bad, good = batcher.submit([[POISON], [1] * 90]), batcher.submit([[2]])
    finish(backend, batcher)
    assert isinstance(bad.exception(0), BackendError)
    assert good.result(0).logits[0].tolist() == [[2]]
    assert [1] not in backend.owners()


def test_the_queue_holds_what_the_measured_speed_can_finish(monkeypatch):
    each_batch_takes_a_second = SimpleNamespace(
        perf_counter=iter(range(1000)).__next__, monotonic=lambda: 0
    )
    monkeypatch.setattr("surespan.serving.batcher.time", each_batch_takes_a_second)
    backend = Echo()
    batcher = Batcher(backend, deadline_seconds=10)
    backend.go.set()
    batcher.submit([[1] * 100]).result(30)  # 100 pieces a second.

    backend.go.clear()
    backend.started.clear()
    just_in_time = batcher.submit([[1] * 100] * 9)
    assert backend.started.wait(30)
    with pytest.raises(OverloadedError) as refused:
        batcher.submit([[2] * 100])
    assert refused.value.seconds == pytest.approx(8)
    just_in_time.cancel()
    accepted = batcher.submit([[2] * 100] * 2), batcher.submit([[3] * 100] * 3)
    finish(backend, batcher)
    assert [len(future.result(0).logits) for future in accepted] == [2, 3]


def test_a_lone_batch_takes_every_core_and_a_crowd_takes_one_each():
    backend, lanes = Echo(), []
    backend.parallel_batches, together, forward = 3, threading.Barrier(3), backend.forward

    def meeting(pieces, mask, hidden, single_thread):
        lanes.append(single_thread)
        if single_thread:
            together.wait(30)
        return forward(pieces, mask, hidden, single_thread)

    backend.forward = meeting
    backend.go.set()
    batcher = Batcher(backend, deadline_seconds=60)
    batcher.submit([[1] * 20] * 2).result(30)
    rows = [[row] * 100 for row in range(3)]
    assert [logits[:, 0].tolist() for logits in batcher.submit(rows).result(30).logits] == rows
    batcher.close()
    assert lanes == [False, True, True, True]


def test_when_the_machine_slows_the_newest_requests_are_refused_and_none_is_late(monkeypatch):
    backend, clock = Echo(), SimpleNamespace(now=0.0, batch=0.1)
    clock.perf_counter = clock.monotonic = lambda: clock.now
    monkeypatch.setattr("surespan.serving.batcher.time", clock)
    forward = backend.forward

    def slow(*batch):
        logits = forward(*batch)
        clock.now += clock.batch
        return logits

    backend.forward = slow
    batcher = Batcher(backend, deadline_seconds=10)
    backend.go.set()
    batcher.submit([[1] * 100]).result(30)
    backend.go.clear()
    futures = [batcher.submit([[1] * 100] * 10) for _ in range(7)]
    clock.batch = 0.2
    finish(backend, batcher)
    refused = [isinstance(future.exception(0), OverloadedError) for future in futures]
    assert refused == [False] * 4 + [True] * 3
    assert clock.now < 10


def test_the_depth_of_the_queue_is_published():
    def depth(unit):
        return REGISTRY.get_sample_value(f"surespan_queue_{unit}", {"worker": "0"})

    backend, batcher = busy()
    for _ in range(3):
        batcher.submit([[1] * 100])
    assert depth("requests") == 3
    finish(backend, batcher)
    assert depth("requests") == depth("seconds") == 0


def timed(monkeypatch, *backends):
    """Make each batch of a backend take its `seconds`, on a clock of the test's own."""
    clock = SimpleNamespace(now=0.0)
    clock.perf_counter = clock.monotonic = lambda: clock.now
    monkeypatch.setattr("surespan.serving.batcher.time", clock)

    def slow(backend, forward, *batch):
        logits = forward(*batch)
        clock.now += backend.seconds
        return logits

    for backend in backends:
        backend.seconds, backend.forward = 1, partial(slow, backend, backend.forward)


@pytest.mark.parametrize(("seconds", "answered"), [(1, 10), (3, 4)])
def test_short_requests_wait_only_so_long_and_a_long_one_still_ends(monkeypatch, seconds, answered):
    timed(monkeypatch, backend := Echo())
    batcher = Batcher(backend, deadline_seconds=300, max_wait_seconds=4.75)
    backend.go.set()
    batcher.submit([[1] * 100]).result(30)
    backend.go.clear()
    backend.started.clear()
    batcher.submit([[1] * 100])
    assert backend.started.wait(30)
    short = [batcher.submit([[2] * 50]) for _ in range(10)]
    with pytest.raises(OverloadedError):
        batcher.submit([[2] * 50])
    long = batcher.submit([[3] * 100] * 10)
    backend.seconds = seconds
    finish(backend, batcher)
    assert len(long.result(0).logits) == 10
    outcomes = [type(future.exception(0)) for future in short]
    assert outcomes == [type(None)] * answered + [OverloadedError] * (10 - answered)


def test_a_refused_paragraph_does_not_shut_out_a_sentence(monkeypatch):
    timed(monkeypatch, backend := Echo())
    batcher = Batcher(backend, deadline_seconds=300, max_wait_seconds=4)
    backend.go.set()
    batcher.submit([[1] * 100]).result(30)
    backend.go.clear()
    batcher.submit([[1] * 100] * 20)
    with pytest.raises(OverloadedError):
        batcher.submit([[2] * 100] * 5)
    sentence = batcher.submit([[3] * 10])
    finish(backend, batcher)
    assert len(sentence.result(0).logits) == 1


def test_models_share_by_time_however_many_requests_each_has(monkeypatch):
    timed(monkeypatch, slow := Echo(), fast := Echo())
    slow.seconds, fast.batches = 3, slow.batches
    device = SharedDevice(1)
    crowded, quiet = (Batcher(one, deadline_seconds=1e6, device=device) for one in (slow, fast))
    for _ in range(50):
        crowded.submit([[1] * 100])
    assert slow.started.wait(30)
    quiet.submit([[2] * 100] * 50)
    fast.go.set()
    finish(slow, crowded)
    quiet.close()
    assert slow.owners()[:40].count([2]) == pytest.approx(30, abs=1)


class Handing(Stage):
    """Is in doubt of a row whose first piece is above `sure_up_to`, and adds 1 to hidden states."""

    provider, max_batch_tokens = "test", 100

    def __init__(self, sure_up_to, go):
        self.sure_up_to, self.go, self.continues, self.batches = sure_up_to, go, sure_up_to > 1, []

    def forward(self, pieces, mask, hidden, single_thread):
        assert self.go.wait(30)
        self.batches.append(pieces[:, 0].tolist())
        hidden = 1 + (pieces[..., None] if hidden is None else hidden)
        margin = np.where(pieces[:, :1, None] > self.sure_up_to, 0, 9)
        return Output(np.concatenate([hidden, hidden - margin], axis=-1), hidden)


def staged_queue(parallel_batches=1):
    go = threading.Event()
    stages = [Handing(sure_up_to, go) for sure_up_to in (1, 2, 3)]
    stages[0].parallel_batches = parallel_batches
    backend = Backend.of(stages, Routing(threshold=0.4))
    return backend, Batcher(backend, deadline_seconds=60), go


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.tuples(st.integers(1, 4), st.integers(1, 110)), max_size=12), max_size=8),
    st.integers(1, 3),
)
def test_each_row_stops_at_its_own_stage_with_its_own_hidden_states(shapes, threads):
    backend, batcher, go = staged_queue(threads)
    jobs = [[[first, *range(5, 4 + length)] for first, length in job] for job in shapes]
    # Every other job is to be masked, and so goes on from each stage.
    routes = [backend.with_threshold(0) if number % 2 else None for number in range(len(jobs))]
    futures = [batcher.submit(job, routed_as=r) for job, r in zip(jobs, routes, strict=True)]
    go.set()
    batcher.close()
    for rows, route, future in zip(jobs, routes, futures, strict=True):
        for row, logits, stage in zip(rows, *future.result(0), strict=True):
            assert stage == (2 if route else min(row[0], 3) - 1)
            assert logits[:, 0].tolist() == [piece + stage + 1 for piece in row]


def test_rows_of_several_requests_that_go_on_share_a_batch_again():
    backend, batcher, go = staged_queue()
    for first in [1, 1, 1, 2] * 5:
        batcher.submit([[first] * 20])
    go.set()
    batcher.close()
    assert backend.stages[1].batches == [[2] * 5]


def test_hidden_states_do_not_pile_up_behind_a_long_request():
    backend, batcher, go = staged_queue()
    first, second, _ = backend.stages
    first.batches = second.batches = order = []
    forward = second.forward
    second.forward = lambda *batch: (order.append("later"), forward(*batch))[1]
    batcher.submit([[2] * 50] * 100)
    go.set()
    batcher.close()
    assert order.index("later") == 2
