"""Datatypes, packing and reduction operations, through the C interface."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize("source", ["queries.c", "packing.c"])
def test_local_calls(obelia, source):
    obelia.run("-n", 1, obelia.compile(HERE / source))


def test_operations(mpirun):
    mpirun("operations.c", 4)


def test_scattered_messages(mpirun):
    mpirun("halo.c", 3)


def test_random_types_have_the_same_bounds_contents_and_bytes_as_in_mpich(obelia, peer):
    ours, theirs = (
        mpi.run("-n", 1, mpi.compile(HERE / "describe.c")).stdout for mpi in (obelia, peer("mpich-wheel"))
    )
    assert ours.count("\n") == 1500
    assert ours.splitlines() == theirs.splitlines()
