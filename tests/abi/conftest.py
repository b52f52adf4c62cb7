"""The two ABIs, as a parameter of tests."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import job


@dataclass(frozen=True)
class Abi:
    compiler: Path
    header: Path
    library: Path
    # The name of MPICH's header for it.
    reference: str
    scratch: Path

    def compile(self, source):
        program = self.scratch / source.stem
        if not program.exists():
            job.run(self.compiler, "-g", "-Wall", "-Werror", "-o", program, source)
        return program


@pytest.fixture(scope="session", params=["mpich", "standard"])
def abi(request, obelia, tmp_path_factory):
    names = {
        "mpich": ("bin/mpicc", "include/mpi.h", "lib/libmpi.so.12"),
        "standard": ("bin/mpicc_abi", "include/mpi_abi/mpi.h", "lib/libmpi_abi.so.1"),
    }
    reference = "mpi.h" if request.param == "mpich" else "mpi_abi.h"
    return Abi(
        *(obelia.prefix / name for name in names[request.param]), reference, tmp_path_factory.mktemp("abi")
    )
