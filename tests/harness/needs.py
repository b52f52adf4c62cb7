"""Where the things that tests need are found, and what happens when one is missing."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
PREFIX = Path(os.environ.get("TEST_PREFIX", REPOSITORY / "target/install"))
CACHE = Path(os.environ.get("TEST_CACHE", Path.home() / ".cache/obelia"))


def need(present: object, what: str) -> None:
    """Skip the test for want of `what`; in CI, fail it."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def need_program(name: str) -> Path:
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:{CACHE}/tools/bin")
    need(found, f"the program {name}")
    return Path(str(found))


def cached(path: str) -> Path:
    """A file that `setup/install test` provides, such as `intel/bin/IMB-MPI1`."""
    need((CACHE / path).exists(), f"{CACHE / path}, from `setup/install test`")
    return CACHE / path
