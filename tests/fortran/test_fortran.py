"""Fortran programs, built with our mpifort and built for MPICH."""

import re
from pathlib import Path

from harness import job
from harness.needs import cached

HERE = Path(__file__).parent


def test_mpif_h(mpirun):
    mpirun("fixed_form.f", 3)


def test_use_mpi(mpirun, tmp_path):
    mpirun("classic.f90", 2, tmp_path / "scratch")


def test_use_mpi_f08(mpirun):
    assert "array section" in mpirun("modern.f90", 2).stderr


def test_a_program_compiled_with_mpichs_mpif_h_runs(obelia, peer):
    program = peer("mpich").compile(HERE / "fixed_form.f", "-fallow-argument-mismatch")
    obelia.run_prebuilt("-n", 2, program, env={"LD_PRELOAD": obelia.lib / "libmpifort.so.12"})


def test_mpichs_fortran_library_works_on_our_c_library(obelia, peer):
    program = peer("mpich").compile(HERE / "fixed_form.f", "-fallow-argument-mismatch")
    variables = [
        f"LD_PRELOAD={obelia.lib}/libmpi.so.12",
        f"LD_LIBRARY_PATH={cached('mpich/lib')}",
        "LD_DEBUG=files",
    ]
    loaded = re.findall(
        r"calling init: (.*/libmpi\w*\.so)", obelia.run("-n", 2, "env", *variables, program).stderr
    )
    assert {Path(path).resolve().parent for path in loaded if "fort" not in path} == {obelia.lib.resolve()}
    assert {Path(path).resolve().parent for path in loaded if "fort" in path} == {
        cached("mpich/lib").resolve()
    }


def parameters(header):
    found = re.findall(r"(MPI_\w+) ?= ?(-?\d+)(-1)?[,)]", header.read_text())
    return {name: int(value) + int(less or 0) for name, value, less in found}


def test_constants_are_those_of_mpich(obelia):
    ours, theirs = parameters(obelia.prefix / "include/mpif.h"), parameters(cached("mpich/include/mpif.h"))
    assert len(theirs) > 250
    assert {name: ours.get(name) for name in theirs} == theirs


def test_every_procedure_of_mpich_is_exported(obelia):
    def procedures(library):
        return set(
            re.findall(r" (p?mpir?_\w+[^_]_)\n", job.run("nm", "-D", "--defined-only", library).stdout)
        )

    # Callbacks have no profiling names in the standard.
    theirs = {
        name for name in procedures(cached("mpich/lib/libmpifort.so.12")) if not re.match("p.*_fn_", name)
    }
    assert len(theirs) > 1500
    assert theirs - procedures(obelia.lib / "libmpifort.so.12") == set()
