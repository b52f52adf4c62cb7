"""Deadlocks are reported, and nothing else is. The jobs mostly sleep, so each test runs many at once."""

import contextlib
import os
import signal
import time
from pathlib import Path

import pytest

from harness.job import wait_until
from harness.mpi import Layout
from harness.site import Site, state

ABORT = ["--on-deadlock", "abort"]
PAUSE_SECONDS = 7
ON_WORLD = "on MPI_COMM_WORLD"

REPORTS = {
    "receives": [
        "deadlock: ranks 0-1 can never go on",
        f"rank 0: in MPI_Recv, receiving from rank 1, tag 5, {ON_WORLD}",
        "The cycle: rank 0 -> rank 1 -> rank 0.",
    ],
    "sends": [f"rank 1: in MPI_Send, sending to rank 0, tag 0, {ON_WORLD}", "Each sends before it receives"],
    "wrong_tag": ["from rank 1 that differs only in its tag: it has tag 8, and the receive wants tag 7"],
    "wrong_communicator": [f"differs only in its communicator: it is on copy, and the receive {ON_WORLD}"],
    "skipped_barrier": [
        f"ranks 0,2: in MPI_Barrier {ON_WORLD}",
        f"Missing from MPI_Barrier {ON_WORLD}: rank 1.",
    ],
    "early_finalize": ["deadlock: rank 0 can never", "Already finalized, yet waited for: rank 2."],
    "probes": [
        f"rank 0: in MPI_Probe, receiving from rank 1, tag 4, {ON_WORLD}",
        "The cycle: rank 0 -> rank 1",
    ],
    "cycle": ["The cycle: rank 0 -> rank 1 -> rank 2 -> rank 0."],
    "several_requests": [
        f"in MPI_Waitany, receiving from rank 1, tag 1, {ON_WORLD}; receiving from rank 2, tag 2"
    ],
}


@pytest.fixture
def waits(obelia):
    return obelia.compile(Path(__file__).with_name("waits.c"))


@pytest.fixture
def site(obelia, tmp_path, layout):
    return Site(obelia, tmp_path, options=layout.options(3))


def test_each_deadlock_is_explained_once(site, waits):
    with contextlib.ExitStack() as stack:
        jobs = {case: stack.enter_context(site.start(*ABORT, waits, case)) for case in REPORTS}
        for case, job in jobs.items():
            report = job.finish(status=125).stderr
            assert report.count("deadlock") == 1 and all(words in report for words in REPORTS[case]), report


@pytest.mark.parametrize("layout", [pytest.param(Layout(1), marks=pytest.mark.soak), Layout(3)])
def test_long_waits_that_can_end_are_no_deadlocks(site, waits):
    os.mkfifo(site.folder / "pipe")
    cases = ["computation", "slow_io", "late_message", "busy_thread", "waiting_thread", "held_lock"]
    with contextlib.ExitStack() as stack:
        accepting = stack.enter_context(site.start(*ABORT, waits, "accept_forever"))
        jobs = [stack.enter_context(site.start(*ABORT, waits, case)) for case in cases]
        (stopped,) = site.announced("rank1", 1)
        time.sleep(1)
        os.kill(stopped, signal.SIGSTOP)
        assert wait_until(lambda: state(stopped) == "T")
        site.touch("go")
        time.sleep(PAUSE_SECONDS - 1)
        os.kill(stopped, signal.SIGCONT)
        (site.folder / "pipe").write_text("x")
        assert [job.finish().stderr for job in jobs] == [""] * len(cases)
        accepting.process.terminate()
        assert "deadlock" not in accepting.finish(status=143).stderr


@pytest.mark.soak
def test_a_message_in_flight_is_no_deadlock(obelia, waits, cluster, tmp_path):
    """The cut holds up the ranks' own connection. Their proxies run here, and go on answering surveys."""
    head = Site(obelia, tmp_path, cluster)
    enter = head.script(
        "enter", f'#!/bin/sh\nexec nsenter -t "$(cat {cluster.folder}/hosts/$2/pid)" -n -u sh -c "$3"\n'
    )
    with head.start(*ABORT, "-launcher-exec", enter, "-hosts", "n1,n2,n3", waits, "late_message") as job:
        head.announced("rank0", 1)
        with cluster.cut("n2"):
            head.touch("go")
            time.sleep(PAUSE_SECONDS)
        assert job.finish().stderr == ""


def test_by_default_a_deadlocked_job_is_left_running(obelia, waits, cluster, tmp_path):
    with Site(obelia, tmp_path, cluster).start("-hosts", "n1,n2,n3", waits, "cycle") as job:
        report = [job.process.stderr.readline() for _ in range(6)]
        assert report[0] == "mpiexec: deadlock: ranks 0-2 can never go on\n"
        assert f"mpiexec --status {job.process.pid}" in report[5]
        job.process.terminate()
        assert job.finish(status=143).stderr == "mpiexec: the job was ended by SIGTERM\n"
