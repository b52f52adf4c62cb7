"""Collectives against naive models, and their promises about order, threads and mistakes."""

import re
from pathlib import Path

import pytest

from harness.mpi import Layout

HERE = Path(__file__).parent
# More calls than a communicator makes before it moves to shared memory.
WARM = 20


@pytest.mark.parametrize("ranks", range(1, 10))
def test_every_collective_matches_its_model(mpirun, ranks):
    mpirun("models.c", ranks, ranks, 200, 13)


def test_so_they_do_with_bundles_and_tiers(mpirun):
    mpirun("models.c", 35, 1, 100, 7)


def test_so_they_do_with_long_vectors(mpirun):
    mpirun("models.c", 4, 2, 70, 16)


def test_so_they_do_with_one_rank_on_each_node(obelia):
    obelia.run(*Layout(6).options(6), obelia.compile(HERE / "models.c"), 3, 200, 13)


@pytest.mark.soak
@pytest.mark.parametrize("ranks", [*range(1, 10), 17, 33, 64])
def test_so_they_do_for_thousands_of_cases(mpirun, ranks):
    mpirun("models.c", ranks, 100 + ranks, 3000, 15 if ranks < 10 else 9, timeout=600)


@pytest.mark.parametrize("ranks", [1, 2, 6])
def test_neighbours_get_their_blocks(mpirun, ranks):
    mpirun("neighbours.c", ranks)


@pytest.mark.parametrize("ranks", [2, 7])
def test_collectives_wait_overlap_restart_and_round_alike(mpirun, ranks):
    mpirun("ordering.c", ranks)


@pytest.mark.parametrize("transports", ["shm", "tcp"])
@pytest.mark.parametrize("runs", [3, pytest.param(200, marks=pytest.mark.soak)])
def test_threads_overlap_collectives_and_idup(obelia, transports, runs):
    for run in range(runs):
        obelia.run(
            "-n", 2 + run % 3, obelia.compile(HERE / "threads.c"), env={"OBELIA_TRANSPORTS": transports}
        )


def test_bad_arguments_give_their_class(mpirun):
    mpirun("mistakes.c", 2)


@pytest.mark.parametrize(
    ("how", "calls", "message"),
    [
        ("kind", 0, "do not match: rank . called (barrier|allreduce), but we called (allreduce|barrier)"),
        ("kind", WARM, "do not match: rank . called (barrier|allreduce), but we called (allreduce|barrier)"),
        ("size", 0, "sizes do not match in broadcast with root 0: rank 0 has 4 bytes where we have 8"),
        ("size", WARM, "sizes do not match in broadcast with root 0: rank 0 has 4 bytes where we have 8"),
        ("root", WARM, "rank . called broadcast with root ., but we called broadcast with root ."),
    ],
)
def test_ranks_that_disagree_are_told_how(obelia, how, calls, message):
    result = obelia.run("-n", 2, obelia.compile(HERE / "mistakes.c"), how, calls, status=None)
    assert result.returncode != 0
    assert re.search(message, result.stderr)
