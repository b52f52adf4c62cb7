"""mpi4py's own test suite, built from its source for the standard ABI."""

import pytest

from harness import job
from harness.mpi import Layout
from harness.needs import cached
from python.test_mpi4py import run_suite


@pytest.mark.soak
def test_the_suite_passes_on_the_standard_abi(obelia, tmp_path, monkeypatch):
    python = cached("mpi4py/bin/python")
    install = [python, "-m", "pip", "install", "--no-deps", "--no-cache-dir", "--target", tmp_path]
    env = {"MPICC": obelia.prefix / "bin/mpicc_abi", "CFLAGS": "-O0"}
    job.run(*install, cached("mpi4py/mpi4py-4.1.2.tar.gz"), env=env, timeout=900)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    version = job.run(python, "-c", "from mpi4py import MPI; print(MPI.Get_abi_version())").stdout
    assert version == "(1, 0)\n"
    # What MPICH 5.0.2 skips on two ranks, with spawning off.
    assert run_suite(obelia, python, Layout(1), 2) <= 119
