"""What the tests of several transports run."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import job
from harness.needs import REPOSITORY, need_program

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def conformance():
    """The conformance suites that `cargo test` leaves out, by transport."""
    build = [need_program("cargo"), "test", "--workspace", "--test", "verbs", "--test", "fabric", "--no-run"]
    told = job.run(*build, "--message-format=json", cwd=REPOSITORY, timeout=900).stdout
    built = (message for message in map(json.loads, told.splitlines()) if message.get("executable"))
    return {message["target"]["name"]: message["executable"] for message in built}


@pytest.fixture(scope="session")
def programs(obelia, tmp_path_factory):
    """Each is the start of a command."""
    loader = tmp_path_factory.mktemp("loader") / "late_loader"
    job.run("cc", "-o", loader, HERE / "late_loader.c", "-ldl")
    return SimpleNamespace(
        exchange=[obelia.compile(HERE / "exchange.c")],
        stream=[obelia.compile(HERE / "stream.c")],
        switches=[obelia.compile(HERE / "switches.c")],
        flushes=[obelia.compile(HERE / "flushes.c")],
        windows=[obelia.compile(HERE.parent / "windows/windows.c")],
        remap=[loader, obelia.compile(HERE / "remap.c", "-shared", "-fPIC")],
        mpibench=[obelia.compile(HERE.parent / "bench/mpibench.c", "-w")],
    )
