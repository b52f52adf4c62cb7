"""The port that proxies connect back to, tried on loopback with `-launcher manual`."""

import contextlib
import random
import shlex
import socket
import stat
from pathlib import Path

import pytest

from harness import job
from harness.site import Site, python

WAITING = python('announce("rank"); await_file("go"); print(os.environ["PMI_HOSTNAME"])')


@pytest.fixture
def manual(obelia, tmp_path):
    return Site(obelia, tmp_path, None, ["-launcher", "manual", "-iface", "lo"], {"HOME": tmp_path})


def printed_commands(running):
    lines = iter(running.process.stdout.readline, "HYDRA_LAUNCH_END\n")
    return [shlex.split(line.removeprefix("HYDRA_LAUNCH: ")) for line in lines]


def value(command, option):
    return command[command.index(option) + 1]


def test_strangers_change_nothing_and_the_port_closes_when_the_proxies_are_in(manual):
    with manual.start("-hosts", "a,b", *WAITING) as running, contextlib.ExitStack() as stack:
        commands = printed_commands(running)
        address = ("127.0.0.1", int(value(commands[0], "--port")))
        for length in [0] * 600 + [1, 100, 640, 100_000]:
            stranger = stack.enter_context(socket.create_connection(address))
            with contextlib.suppress(ConnectionError):
                stranger.sendall(random.Random(length).randbytes(length))
        proxies = [stack.enter_context(job.start(*command)) for command in commands]
        manual.announced("rank", 2)
        listening = f":{address[1]:04X} 00000000:0000 0A"
        assert listening not in Path("/proc/net/tcp").read_text()
        manual.touch("go")
        done = running.finish()
        assert (sorted(done.stdout.split()), done.stderr) == (["a", "b"], "")
        for proxy in proxies:
            proxy.finish()


def test_the_secret_is_private_and_a_proxy_with_another_is_refused(manual):
    with manual.start("-hosts", "a", "echo", "ran") as running:
        (command,) = printed_commands(running)
        secret = Path(value(command, "--secret-file"))
        assert stat.S_IMODE(secret.stat().st_mode) == 0o600 and secret.read_text() not in " ".join(command)
        wrong = manual.script("wrong", "0" * 64)
        impostor = [wrong if word == str(secret) else word for word in command]
        impostor[impostor.index("--attempts") + 1] = 1
        assert "does not share this proxy's secret" in job.run(*impostor, status=1).stderr
        job.run(*command)
        assert running.finish().stdout == "ran\n"
    assert not secret.exists()


def test_the_port_range_is_kept_to(head):
    """The cluster's head has a network of its own, so its ports are free."""
    options = ["-launcher", "manual", "-hosts", "n1", "hostname"]
    env = {"HOME": head.folder, "MPIEXEC_PORT_RANGE": "20000:20000"}
    with head.start(*options, env=env) as running:
        (command,) = printed_commands(running)
        assert value(command, "--port") == "20000"
        second = job.run(*head.cluster.enter(), head.mpi.mpiexec, *options, env=env, status=255)
        assert "no port from 20000 to 20000 is free" in second.stderr
        job.run(*command, on=head.cluster.at("n1"))
        assert running.finish().stdout == "n1\n"


def test_ipv6_works_and_an_address_that_every_host_has_does_not_mislead(head):
    def configure(action):
        for host, ipv6 in (("head", "fd77::fe/64"), ("n1", "fd77::1/64")):
            job.run("ip", "address", action, ipv6, "dev", "eth0", "nodad", on=head.cluster.at(host))
            job.run("ip", "address", action, "10.78.0.1/32", "dev", "lo", on=head.cluster.at(host))

    configure("add")
    try:
        with head.start(
            "-launcher", "manual", "-hosts", "n1", "hostname", env={"HOME": head.folder}
        ) as running:
            (command,) = printed_commands(running)
            offered = value(command, "--call").split(",")
            assert "10.78.0.1" in offered and "fd77::fe" in offered
            command[command.index("--call") + 1] = "10.78.0.1,fd77::fe"
            job.run(*command, on=head.cluster.at("n1"))
            assert running.finish().stdout == "n1\n"
    finally:
        configure("del")
