"""Fixtures of the whole-program tests, which run against the tree that `make stage` installs."""

import functools
import signal
from collections.abc import Callable, Iterator
from subprocess import CompletedProcess
from typing import Any

import pytest

from harness.cluster import Cluster, started
from harness.mpi import Layout, Mpi
from harness.needs import PREFIX, cached, need_program


def pytest_configure() -> None:
    """Jobs must not inherit the ignored signals of `nohup` or of a shell's `&`."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGTSTP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


@pytest.fixture(scope="session")
def obelia(tmp_path_factory: pytest.TempPathFactory) -> Mpi:
    if not PREFIX.exists():
        pytest.exit(f"nothing is installed in {PREFIX}: run `make stage`")
    return Mpi(PREFIX, tmp_path_factory.mktemp("obelia"))


@pytest.fixture(scope="session")
def peer(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Mpi]:
    """Gives another MPI by name: mpich, mpich-wheel, openmpi or intel."""
    return functools.cache(lambda name: Mpi(cached(name), tmp_path_factory.mktemp(name)))


@pytest.fixture(params=[Layout(1), Layout(3)], ids=["one-node", "three-nodes"])
def layout(request: pytest.FixtureRequest) -> Layout:
    chosen: Layout = request.param
    return chosen


@pytest.fixture
def mpirun(obelia: Mpi, layout: Layout, request: pytest.FixtureRequest) -> Callable[..., Any]:
    """Compiles a program that lies beside the test and runs it, in each layout."""

    def run(source: str, ranks: int, *arguments: object, **options: Any) -> CompletedProcess[Any]:
        program = obelia.compile(request.path.parent / source)
        return obelia.run(*layout.options(ranks), program, *arguments, **options)

    return run


@pytest.fixture(scope="session")
def cluster() -> Iterator[Cluster]:
    with started(4) as hosts:
        yield hosts


@pytest.fixture(scope="session")
def slurm(cluster: Cluster) -> Cluster:
    """The cluster, with Slurm and 4 CPUs a node."""
    need_program("slurmctld")
    cluster.control("slurm", "up")
    return cluster


@pytest.fixture(scope="session")
def gridengine(cluster: Cluster) -> Cluster:
    """The cluster, with Grid Engine, 4 slots a node and the parallel environment `mpi`."""
    cached("gridengine")
    cluster.control("gridengine", "up")
    return cluster
