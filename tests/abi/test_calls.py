"""The chapters that exist only in the bindings, in both ABIs."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    "program", "environment handles errors attributes tool profiled window_forms".split()
)
def test_program_passes(obelia, abi, program):
    obelia.run("-n", 2, abi.compile(HERE / f"{program}.c"), env={"OBELIA_TRANSPORTS": "shm,tcp"})


@pytest.mark.parametrize(
    ("mistake", "phrases"),
    [
        ("count", ["rank 1", "MPI_Send: argument count (-1) is negative", "MPI_ERR_COUNT"]),
        ("early", ["MPI_Barrier: argument comm", "before MPI_Init"]),
        ("late", ["MPI_Barrier: argument comm", "after MPI_Finalize"]),
    ],
)
def test_the_default_handler_names_the_cause_and_ends_the_job(obelia, abi, mistake, phrases):
    result = obelia.run("-n", 2, abi.compile(HERE / "errors.c"), mistake, status=None)
    assert result.returncode != 0
    assert all(phrase in result.stderr for phrase in phrases), result.stderr


def test_abort_gives_the_job_its_status(obelia, abi):
    assert "MPI_Abort" in obelia.run("-n", 2, abi.compile(HERE / "errors.c"), "abort", status=42).stderr


def test_a_profile_shows_where_ranks_waited(obelia, abi):
    program = abi.compile(HERE / "uneven.c")
    lines = obelia.run("-profile", "-n", 3, program).stderr.splitlines()
    rows = {name: figures for name, *figures in map(str.split, lines) if name.startswith(("MPI_", "all"))}
    calls, _share, mean, least, _least_rank, most, _most_rank = rows["MPI_Barrier"]
    assert calls == "3" and 0 < float(least) <= float(mean) <= float(most)
    assert rows.keys() == {"MPI_Barrier", "MPI_Allreduce", "MPI_Comm_rank", "MPI_Comm_size", "all"}
    assert rows["all"][0] == "12" and float(rows["all"][5]) > 0.1
    assert obelia.run("-n", 3, program).stderr == ""
