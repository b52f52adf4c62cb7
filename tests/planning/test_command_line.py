"""Options as ranks and users meet them. launcher/tests/planning has the table of all options."""

import os

import pytest


def test_sections_have_their_own_programs_variables_and_directories(obelia, tmp_path):
    (tmp_path / "sub").mkdir()
    tell = ["sh", "-c", "echo $PMI_RANK $A $B ${C-unset} $(basename $(pwd))"]
    first = ["-n", 1, "-env", "A", "own", *tell]
    second = ["-n", 2, "-wdir", "sub", "-envlist", "B", *tell]
    env = {"A": "a", "B": "b", "C": "c"}
    lines = obelia.run("-genv", "A=all", *first, ":", *second, env=env, cwd=tmp_path).stdout.splitlines()
    assert sorted(lines) == [f"0 own b c {tmp_path.name}", "1 all b unset sub", "2 all b unset sub"]


def test_arguments_and_values_need_not_be_utf8(obelia):
    result = obelia.run("-genv", "A", b"\xff -n", "sh", "-c", 'printf %s "$A$0"', b"\xfe", text=False)
    assert result.stdout == b"\xff -n\xfe"


def test_the_users_config_file_is_read_by_default(obelia, tmp_path):
    (tmp_path / ".mpiexec.hydra.conf").write_bytes(b"\xef\xbb\xbf-genv A 1 # caf\xe9\r\n-n 2")
    assert obelia.run("printenv", "A", env={"HOME": tmp_path}).stdout == "1\n1\n"


def test_a_dry_run_starts_nothing_and_shows_the_commands(obelia, tmp_path):
    options = ["--dry-run", "-bind-to", "none", "-hosts", "localhost,far"]
    shown = obelia.run(*options, "touch", "a b", cwd=tmp_path).stdout
    assert "0     localhost  any   touch 'a b'\n1     far        any   touch 'a b'\n" in shown
    assert "ssh" in shown and "obelia-proxy" in shown
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-bindto", "core"], "did you mean -bind-to?"),
        (["-hosts", "n[1-99999999999]"], "past the limit"),
        (["-hosts", "-oProxyCommand=touch"], "is not a host name"),
        (["-f", "/dev/zero"], "larger than the limit"),
    ],
)
def test_bad_input_gets_one_line(obelia, arguments, message):
    result = obelia.run(*arguments, "true", status=2)
    assert result.stdout == ""
    assert result.stderr.startswith("mpiexec: ") and result.stderr.count("\n") == 1
    assert message in result.stderr


def test_info_shows_what_is_usable_the_topology_and_the_settings(obelia):
    env = {
        "HWLOC_SYNTHETIC": "package:2 core:3 pu:1",
        "OBELIA_PMIX_LIBRARY": "libnone.so",
        "PBS_NODEFILE": "x",
    }
    rows = [" ".join(line.split()) for line in obelia.run("-info", env=env).stdout.splitlines()]
    assert rows[0].startswith("mpiexec (Obelia) ")
    assert {
        "tcp usable",
        "pbs this is one of its jobs",
        "PMIx not usable: libnone.so is not installed",
        "machine [#/#/#][#/#/#] CPUs 0-5",
        "core 6",
        "OBELIA_PMIX_LIBRARY libnone.so (default: libpmix.so.2)",
    } <= set(rows)
