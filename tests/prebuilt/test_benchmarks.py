"""Other people's benchmark binaries, unchanged, on our library; and our own benchmark, which checks its data."""

import re

import pytest

from harness.needs import REPOSITORY, cached

MPI1 = (
    "PingPong PingPing Sendrecv Exchange Allreduce Reduce Reduce_scatter Reduce_scatter_block "
    "Allgather Allgatherv Gather Gatherv Scatter Scatterv Alltoall Alltoallv Bcast Barrier"
).split()


@pytest.fixture(params=["one-host", "ssh-hosts"])
def place(request):
    """Gives mpiexec's options for some ranks, and where it runs."""
    if request.param == "one-host":
        return lambda ranks: (["-n", ranks], {})
    cluster = request.getfixturevalue("cluster")
    return lambda ranks: (["-hosts", "n1:2,n2:2,n3" if ranks > 2 else "n1,n2", "-n", ranks], {"on": cluster})


def finished_benchmarks(output):
    assert "All processes entering MPI_Finalize" in output
    return set(re.findall(r"^# Benchmarking (\w+)", output, re.MULTILINE))


def test_netpipe_finds_every_message_intact(obelia, place, tmp_path):
    options, where = place(2)
    netpipe = cached("debian/usr/bin/NPmpich2")
    result = obelia.run_prebuilt(
        *options, netpipe, "-i", "-n", 5, "-u", 4 << 20, "-o", tmp_path / "out", **where
    )
    assert (result.stdout + result.stderr).count("Integrity check passed") == 40


@pytest.mark.parametrize("ranks", [2, 5])
def test_every_benchmark_of_imb_mpi1_runs(obelia, place, ranks):
    options, where = place(ranks)
    sizes = ["-msglog", "0:18", "-iter", 3, "-npmin", ranks, "-warm_up", "off"]
    result = obelia.run_prebuilt(*options, cached("intel/bin/IMB-MPI1"), *sizes, **where)
    assert finished_benchmarks(result.stdout) >= set(MPI1)


def test_every_benchmark_of_imb_rma_runs(obelia, layout):
    result = obelia.run_prebuilt(
        *layout.options(2), cached("intel/bin/IMB-RMA"), "-msglog", "2:17", "-iter", 2
    )
    assert {"Unidir_put", "All_get_all", "Accumulate", "Compare_and_swap"} <= finished_benchmarks(
        result.stdout
    )


@pytest.mark.parametrize(
    "cases", [["pingpong-1m", "stream-8", "deep-queue", "strided-64k", "fetch-add"], ["threaded-stream-8"]]
)
def test_our_benchmark_finds_its_data_intact(obelia, layout, cases):
    result = obelia.run(*layout.options(2), obelia.compile(REPOSITORY / "tests/bench/mpibench.c"), *cases)
    assert [line.split()[0] for line in result.stdout.splitlines()] == cases
