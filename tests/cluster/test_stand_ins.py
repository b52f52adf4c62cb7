"""Batch systems that cannot be installed here: their documented variables, and stand-ins for their commands.

Each stand-in checks its options and then runs the proxy over ssh, with no stdin and only as much of the
environment as the real command passes on.
"""

import os

import pytest

RUN = 'exec ssh -n "$host" "$@"'
RUN_WITH_SECRET = (
    'echo "export OBELIA_PROXY_SECRET=$OBELIA_PROXY_SECRET MP_CHILD=$child; $*" | ssh "$host" sh'
)
STAND_INS = {
    "blaunch": f'[ "$1" = -n ] || exit 9; host=$2; shift 2; {RUN_WITH_SECRET}',
    "pbs_tmrsh": f"host=$1; shift; {RUN}",
    "pbsdsh": f'[ "$1" = -h ] || exit 9; host=$2; shift 2; {RUN}',
    "poe": f"child=0; for host in n1 n2; do {RUN_WITH_SECRET} & child=$((child + 1)); done; wait",
    "rsh": 'exec ssh "$@"',
}
PBS = {"PBS_NODEFILE": "nodes", "PBS_ENVIRONMENT": "PBS_BATCH", "PBS_JOBID": "1.head"}


@pytest.mark.parametrize(
    ("command", "variables"),
    [
        ("blaunch", {"LSF_BINDIR": ".", "LSB_MCPU_HOSTS": "n1 2 n2 1"}),
        ("pbs_tmrsh", PBS),
        ("pbsdsh", PBS),
        ("poe", {"LOADL_HOSTFILE": "nodes", "MP_CHILD": 0}),
        ("rsh", {"COBALT_NODEFILE": "nodes", "HYDRA_LAUNCHER": "rsh"}),
    ],
)
def test_proxies_are_started_by_the_systems_own_command(head, command, variables):
    (head.folder / "nodes").write_text("n1\nn1\nn2\n")
    head.script(command, f"#!/bin/sh\ntouch used\n{STAND_INS[command]}\n")
    env = variables | {"PATH": f"{head.folder}:{os.environ['PATH']}", "HOME": head.folder}
    assert sorted(head.run("-l", "hostname", env=env).stdout.splitlines()) == ["[0] n1", "[1] n1", "[2] n2"]
    assert {path.name for path in head.folder.iterdir()} == {"nodes", command, "used"}


@pytest.mark.parametrize("status", [0, 1])
def test_an_srun_that_ends_without_starting_anything_fails_the_job(head, status):
    srun = head.script("srun", f"#!/bin/sh\necho out of luck >&2\nexit {status}\n")
    done = head.run("-launcher", "slurm", "-launcher-exec", srun, "-hosts", "n1,n2", "true", status=255)
    assert (
        done.stderr
        == f"mpiexec: cannot start a proxy on n1: srun exited with status {status}\n    out of luck\n"
    )
