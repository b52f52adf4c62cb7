"""Where a test's ranks run, so that one test covers local ranks and those behind ssh."""

import sys
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from harness.cluster import Cluster
from harness.job import Job, read_proc, wait_until
from harness.mpi import Mpi

RANK_PRELUDE = """\
import os, signal, sys, time
rank = int(os.environ["PMI_RANK"])
def announce(role):
    open(f"{role}.{os.getpid()}.pid", "w").close()
def write(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
def await_file(name):
    while not os.path.exists(name):
        time.sleep(0.01)
def pmi(request):
    os.write(int(os.environ["PMI_FD"]), f"cmd={request}\\n".encode())
    return os.read(int(os.environ["PMI_FD"]), 1024)
def pmi_init():
    pmi("init pmi_version=1 pmi_subversion=1")
"""

# A rank with an ordinary child, one in a session of its own, and one that ignores SIGTERM.
FAMILY = """
def idle():
    announce("member")
    time.sleep(600)
signal.signal(signal.SIGINT, signal.SIG_DFL)
for prepare in (lambda: None, os.setsid, lambda: signal.signal(signal.SIGTERM, signal.SIG_IGN)):
    if os.fork() == 0:
        prepare()
        idle()
announce("rank")
idle()
"""


def python(script: str) -> list[str]:
    """The command of a rank that runs `script`, which may use the names of RANK_PRELUDE."""
    return [sys.executable, "-ISc", RANK_PRELUDE + script]


def sh(script: str) -> list[str]:
    """The command of a rank that runs `script`, which finds its number in $rank."""
    return ["sh", "-c", f"rank=$PMI_RANK\n{script}"]


def state(pid: int) -> str:
    """The letter that ps shows; empty once the process has gone."""
    return read_proc(pid, "stat").rpartition(b")")[2][1:2].decode()


def parent(pid: int) -> int:
    return int(read_proc(pid, "stat").rpartition(b")")[2].split()[1])


@dataclass
class Site:
    """Runs jobs in `folder`, with `options` before all others, from the head of `cluster` if there is one."""

    mpi: Mpi
    folder: Path
    cluster: Cluster | None = None
    options: list[str] = field(default_factory=list)
    env: dict[str, object] = field(default_factory=dict)

    def run(self, *arguments: object, **options: Any) -> CompletedProcess[Any]:
        return self.mpi.run(*self.options, *arguments, **self._settle(options))

    def start(self, *arguments: object, **options: Any) -> AbstractContextManager[Job]:
        return self.mpi.start(*self.options, *arguments, **self._settle(options))

    def script(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o755)
        return path

    def touch(self, name: str) -> None:
        (self.folder / name).touch()

    def announced(self, role: str, count: int) -> list[int]:
        """Wait until `count` processes have announced `role`, and return their pids."""

        def pids() -> list[int]:
            return [int(path.suffixes[0][1:]) for path in self.folder.glob(f"{role}.*.pid")]

        assert wait_until(lambda: len(pids()) == count, 60), f"{len(pids())} of {count} announced {role}"
        return pids()

    def _settle(self, options: dict[str, Any]) -> dict[str, Any]:
        return {"on": self.cluster, "cwd": self.folder, **options, "env": self.env | options.get("env", {})}
