"""mpi4py's own test suite, on its unchanged wheel."""

import re
import tempfile

import pytest

from harness.mpi import Layout
from harness.needs import cached

# It fails on MPICH 5 too: the wheel lacks the optional Fortran datatypes that the library reports.
LEFT_OUT = "testGetFortranInfo"
TESTS = 2126


def run_suite(obelia, python, layout, ranks):
    """Runs all of it, spawning included, and returns how many tests rank 0 skipped."""
    main = cached("mpi4py/source/test/main.py")
    options = [*layout.options(ranks), "-prepend-rank", "--on-deadlock", "abort"]
    # The file tests sync thousands of times, which on a disk takes minutes.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        env = {"MPI4PY_TEST_SPAWN": 1, "OPENBLAS_NUM_THREADS": 1, "TMPDIR": folder}
        arguments = [*options, python, main, "-q", "-x", LEFT_OUT]
        result = obelia.run_prebuilt(*arguments, env=env, cwd=folder, timeout=900)
    assert result.stderr.count(f"Ran {TESTS} tests") == ranks
    return int(re.search(r"^\[0\] OK \(skipped=(\d+)\)", result.stderr, re.MULTILINE)[1])


# The last figure is what MPICH 5.0.2 skips, with spawning off, on one rank and on two.
@pytest.mark.parametrize(
    ("nodes", "ranks", "skips"),
    [
        pytest.param(1, 1, 224, marks=pytest.mark.soak),
        (1, 2, 119),
        pytest.param(1, 3, 119, marks=pytest.mark.soak),
        pytest.param(2, 4, 119, marks=pytest.mark.soak),
    ],
)
def test_the_suite_passes_on_the_wheel(obelia, nodes, ranks, skips):
    assert run_suite(obelia, cached("mpi4py/bin/python"), Layout(nodes), ranks) <= skips
