"""Scientific programs that were built for MPICH give the right answers on our libraries."""

import re
import shutil
import sysconfig
from pathlib import Path

import pytest

from harness.mpi import Layout
from harness.needs import cached

HERE = Path(__file__).parent
LIBRARIES = f"solvers/usr/lib/{sysconfig.get_config_var('MULTIARCH')}"
METHODS = "lu dblu dtlu gblu llt pbllt ptllt inv qr brd hrd trd ls nep".split()


@pytest.fixture
def debian(obelia, layout, tmp_path):
    """Runs one of Debian's programs in an empty folder."""

    def run(ranks, program, *arguments, env=(), **options):
        env = {"LD_LIBRARY_PATH": cached(LIBRARIES), **dict(env)}
        command = [*layout.options(ranks), program, *arguments]
        return obelia.run_prebuilt(*command, env=env, cwd=tmp_path, **options).stdout

    return run


@pytest.fixture
def scalapack(debian, tmp_path):
    """Runs a tester on four ranks, with the inputs that come with it."""
    for data in cached("solvers/usr/share/scalapack").rglob("*.dat"):
        if data.parent.name != "TIMING":
            shutil.copy(data, tmp_path)
    testers = cached(LIBRARIES) / "scalapack/mpich-tests"
    # They leave requests behind, which the standard forbids and MPICH lets pass.
    env = {"OBELIA_LEAK_CHECK": "off"}
    return lambda name, **options: debian(4, testers / name, env=env, timeout=600, **options)


def test_nwchem_finds_the_energy_of_water(debian):
    basis = {"NWCHEM_BASIS_LIBRARY": f"{cached('solvers/usr/share/nwchem/libraries')}/"}
    output = debian(2, cached("solvers/usr/bin/nwchem.mpich"), HERE / "nwchem_water.nw", env=basis)
    energy = re.search(r"Total SCF energy = +(\S+)", output)
    assert energy and float(energy[1]) == pytest.approx(-74.96294665, abs=1e-7)


def test_scalapack_factorizes_on_two_ranks(debian, tmp_path):
    shutil.copy(HERE / "LU.dat", tmp_path)
    assert "8 tests completed and passed" in debian(2, cached(LIBRARIES) / "scalapack/mpich-tests/xdlu")


@pytest.mark.soak
@pytest.mark.parametrize("name", [f"x{precision}{method}" for precision in "sdcz" for method in METHODS])
def test_scalapack_tester_passes(scalapack, name):
    output = scalapack(name)
    assert re.search(r"[1-9]\d* tests completed and passed", output)
    assert re.search(r" 0 tests completed and failed", output)


@pytest.mark.parametrize("layout", [Layout(1), pytest.param(Layout(3), marks=pytest.mark.soak)])
@pytest.mark.parametrize("name", [pytest.param("xshseqr", marks=pytest.mark.soak), "xdhseqr"])
def test_scalapack_tester_on_the_fortran_binding_passes(scalapack, name):
    output = scalapack(name)
    assert "PASSED" in output and "FAILED" not in output


@pytest.mark.soak
@pytest.mark.parametrize("name", ["xCbtest", "xFbtest"])
def test_blacs_tester_passes(scalapack, name):
    # Its last test is of BLACS_ABORT.
    failures = re.findall(r"(\d+) FAILED", scalapack(name, status=255))
    assert len(failures) > 20 and set(failures) == {"0"}


@pytest.mark.parametrize(
    ("options", "iterations"),
    [("", 73), ("-ksp_type preonly -pc_type lu -pc_factor_mat_solver_type mumps", 1)],
    ids=["cg", "mumps"],
)
def test_petsc_solves_poissons_equation(obelia, layout, options, iterations):
    # conda-forge's libraries have an RPATH.
    env = {"LD_PRELOAD": obelia.lib / "libmpifort.so.12", "OMP_NUM_THREADS": 1}
    command = [cached("petsc/bin/python"), HERE / "petsc_poisson.py", *options.split()]
    output = obelia.run_prebuilt(*layout.options(2), *command, env=env).stdout
    assert f"petsc OK ranks 2 iterations {iterations}\n" in output
