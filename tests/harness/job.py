"""Runs a command with a time limit, and checks that it leaves no process behind."""

import contextlib
import os
import signal
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from subprocess import DEVNULL, PIPE, CompletedProcess
from typing import Any, Protocol

import pytest

# Generous, since it only ever ends a test that has already failed.
TIMEOUT = 120.0
MARKER = "TEST_JOB"


class Place(Protocol):
    """Somewhere other than this machine to run a command."""

    def enter(self) -> list[str]:
        """The words to put before the command."""

    def strays(self) -> set[int]:
        """Processes of a job there that need not have its environment."""


def wait_until(condition: Callable[[], object], timeout: float = 30) -> bool:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def read_proc(pid: int, name: str) -> bytes:
    """The content of /proc/PID/NAME; empty once the process has ended."""
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


class Job:
    """A running command. Its descendants are known by a variable that they inherit."""

    def __init__(
        self, *command: object, env: Mapping[str, object] | None = None, on: Place | None = None, **popen: Any
    ) -> None:
        self.token = uuid.uuid4().hex
        self.place = on
        wanted = {**os.environ, "OBELIA_LEAK_CHECK": "on", MARKER: self.token, **(env or {})}
        environment = {name: str(value) for name, value in wanted.items() if value is not None}
        words = [word if isinstance(word, bytes) else str(word) for word in command]
        popen = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE, "text": True, **popen}
        self.process: subprocess.Popen[Any] = subprocess.Popen(
            [*(on.enter() if on else []), *words], env=environment, **popen
        )

    def pids(self) -> set[int]:
        marker = f"{MARKER}={self.token}".encode()
        everyone = (int(name) for name in os.listdir("/proc") if name.isdigit())
        marked = {pid for pid in everyone if marker in read_proc(pid, "environ")}
        return marked | (self.place.strays() if self.place else set())

    def kill(self) -> None:
        self.process.kill()
        for pid in self.pids():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def finish(
        self, *, status: int | None = 0, timeout: float = TIMEOUT, input: str | bytes | None = None
    ) -> CompletedProcess[Any]:
        """Wait for the end. The exit status must be `status`, unless that is None."""
        try:
            stdout, stderr = self.process.communicate(input, timeout)
        except subprocess.TimeoutExpired as expired:
            pytest.fail(f"{expired}\nstdout: {expired.stdout!r:.4000}\nstderr: {expired.stderr!r:.4000}")
        told = f"{self.process.args!r}\nstdout: {stdout!s:.4000}\nstderr: {stderr!s:.4000}"
        assert status in (None, self.process.returncode), told
        gone = wait_until(lambda: not self.pids())
        assert gone, f"left running: {[read_proc(pid, 'cmdline') for pid in self.pids()]} by {told}"
        return CompletedProcess(self.process.args, self.process.returncode, stdout, stderr)


@contextlib.contextmanager
def start(*command: object, **options: Any) -> Iterator[Job]:
    """A job that is ended with the `with` block. A value of None in `env` unsets a variable."""
    job = Job(*command, **options)
    with job.process:
        try:
            yield job
        except BaseException:
            job.kill()
            raise
        if job.process.returncode is None:
            job.kill()


def build(*command: str | Path, **options: Any) -> None:
    """Run a long build. It may leave a process behind, such as the server of a compiler cache."""
    subprocess.run(command, check=True, timeout=15 * TIMEOUT, **options)


def run(
    *command: object,
    status: int | None = 0,
    timeout: float = TIMEOUT,
    input: str | bytes | None = None,
    **options: Any,
) -> CompletedProcess[Any]:
    if input is not None:
        options["stdin"] = PIPE
    with start(*command, **options) as job:
        return job.finish(status=status, timeout=timeout, input=input)
