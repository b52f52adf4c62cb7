"""An installed MPI, ours or a peer's, and the layouts that programs are run in."""

import re
import tempfile
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from harness import job

COMPILERS = {".c": "mpicc", ".cpp": "mpicxx", ".f": "mpifort", ".f90": "mpifort"}
# conda-forge's wrappers would look for conda-forge's compilers.
SYSTEM_COMPILERS = {
    f"{vendor}_{language}": compiler
    for vendor in ("MPICH", "OMPI", "I_MPI")
    for language, compiler in (("CC", "gcc"), ("CXX", "g++"), ("FC", "gfortran"))
}


class Mpi:
    def __init__(self, prefix: Path, scratch: Path) -> None:
        self.prefix = prefix
        self.mpiexec = prefix / "bin/mpiexec"
        self.lib = prefix / "lib"
        self._scratch = scratch
        self._programs: dict[tuple[object, ...], Path] = {}

    def compile(self, source: Path, *flags: object) -> Path:
        """Build a C, C++ or Fortran program, once a session. `flags` may name more sources."""
        key = (source, *flags)
        if key not in self._programs:
            program = Path(tempfile.mkdtemp(dir=self._scratch)) / source.stem
            compiler = self.prefix / "bin" / COMPILERS[source.suffix.lower()]
            env = {**SYSTEM_COMPILERS, "I_MPI_ROOT": self.prefix}
            command = [compiler, "-g", "-O1", "-pthread", "-o", program, source, *flags, "-lm"]
            job.run(*command, env=env, cwd=program.parent)
            self._programs[key] = program
        return self._programs[key]

    def run(self, *arguments: object, **options: Any) -> CompletedProcess[Any]:
        """Run this MPI's mpiexec; the options are those of `job.run`."""
        return job.run(self.mpiexec, *arguments, **options)

    def start(self, *arguments: object, **options: Any) -> AbstractContextManager[job.Job]:
        return job.start(self.mpiexec, *arguments, **options)

    def run_prebuilt(
        self, *arguments: object, env: Mapping[str, object] | None = None, **options: Any
    ) -> CompletedProcess[Any]:
        """Run somebody else's program on this MPI's library, and check that it loaded no other.

        A program with an RPATH also needs LD_PRELOAD in `env`.
        """
        traces = Path(tempfile.mkdtemp(dir=self._scratch))
        env = dict(env or {})
        env["LD_LIBRARY_PATH"] = ":".join(map(str, filter(None, [self.lib, env.get("LD_LIBRARY_PATH")])))
        env |= {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": traces / "loader"}
        result = self.run(*arguments, env=env, **options)
        trace = "".join(path.read_text() for path in traces.iterdir())
        loaded = re.findall(r"calling init: (.*)/libmpi(?:ch|_abi)?(?:fort)?\.so", trace)
        assert {Path(folder).resolve() for folder in loaded} == {self.lib.resolve()}
        return result


@dataclass(frozen=True)
class Layout:
    """Ranks on one node, or on several that are all this machine and talk TCP over loopback."""

    nodes: int

    def options(self, ranks: int) -> list[str]:
        """Blocks of ranks, the first ones larger if they do not divide evenly."""
        nodes = min(self.nodes, ranks)
        if nodes == 1:
            return ["-n", str(ranks)]
        hosts = (f"node{node}:{len(range(node, ranks, nodes))}" for node in range(nodes))
        return ["-launcher", "fork", "-hosts", ",".join(hosts), "-n", str(ranks)]
