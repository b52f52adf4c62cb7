"""Programs on the Rust API, on several ranks. `cargo test` runs the same code on one."""

import json

import pytest

from harness import job
from harness.needs import REPOSITORY


@pytest.fixture(scope="module")
def programs():
    """Asks for the whole workspace, so that cargo reuses what `cargo test` has built."""
    targets = ["--test", "ranks", "--example", "heat"]
    built = job.run(
        "cargo", "build", "--workspace", *targets, "--message-format=json", cwd=REPOSITORY, timeout=900
    )
    messages = map(json.loads, built.stdout.splitlines())
    return {
        message["target"]["name"]: message["executable"] for message in messages if message.get("executable")
    }


def test_every_operation_gives_the_right_values(obelia, layout, programs):
    assert obelia.run(*layout.options(5), programs["ranks"]).stdout.count("1 passed") == 5


def test_the_example_conserves_heat(obelia, layout, programs):
    assert obelia.run(*layout.options(4), programs["heat"]).stdout == "4 ranks hold 400.000 units of heat\n"
