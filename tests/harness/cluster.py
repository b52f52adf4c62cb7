"""The hosts of `tests/testbed`: `head` and `n1`, `n2` and so on, each with a real sshd."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.job import TIMEOUT, read_proc
from harness.needs import REPOSITORY, need, need_program

TESTBED = REPOSITORY / "tests/testbed"


@dataclass(frozen=True)
class Cluster:
    """As the `on` of a job, it runs the command on `host`."""

    folder: Path
    host: str = "head"

    def at(self, host: str) -> "Cluster":
        return Cluster(self.folder, host)

    def enter(self) -> list[str]:
        return ["env", f"CLUSTER_DIR={self.folder}", str(TESTBED / "cluster"), "exec", self.host]

    def strays(self) -> set[int]:
        """The proxies on all hosts."""
        prefix = (self.folder / "prefix").read_text().strip()
        networks = {path.stat().st_ino for path in Path("/run/netns").glob(f"{prefix}-*")}
        proxies = set()
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(OSError):
                is_proxy = read_proc(pid, "comm") == b"obelia-proxy\n"
                if is_proxy and os.stat(f"/proc/{pid}/ns/net").st_ino in networks:
                    proxies.add(pid)
        return proxies

    def control(self, script: str, *arguments: str) -> None:
        """Run one of the test bed's scripts, as in `control("cluster", "cut", "n2")`."""
        env = {**os.environ, "CLUSTER_DIR": str(self.folder)}
        subprocess.run([TESTBED / script, *arguments], env=env, timeout=TIMEOUT, check=True)

    @contextlib.contextmanager
    def cut(self, host: str) -> Iterator[None]:
        """Drop the host's traffic for the length of the `with` block."""
        self.control("cluster", "cut", host)
        try:
            yield
        finally:
            self.control("cluster", "heal", host)


@contextlib.contextmanager
def started(hosts: int) -> Iterator[Cluster]:
    need(os.geteuid() == 0, "root, to make namespaces")
    need_program("sshd")
    # Socket paths below it must be short, so it is not one of pytest's folders.
    cluster = Cluster(Path(tempfile.mkdtemp(prefix="cluster-", dir="/tmp")))
    try:
        cluster.control("cluster", "up", str(hosts))
        yield cluster
    finally:
        cluster.control("cluster", "down")
