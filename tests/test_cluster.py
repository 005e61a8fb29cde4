"""A real Ray cluster of two nodes, on loopback."""

import json
import socket
import sys
import time
from contextlib import ExitStack, closing, suppress

import psutil
import pytest

from host.records.candidate import State
from host.records.errors import InputError
from host.store.run_store import RunStore
from tests.support import ROOT, assert_refused, command

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Ray's clusters are for Linux")
LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def family(process):
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def kill(process):
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()


def start(stack, log, name, *arguments):
    line = [sys.executable, "-m", f"host.{name}", *map(str, arguments)]
    process = psutil.Popen(
        line,
        cwd=ROOT,
        stdout=stack.enter_context(log.with_suffix(".out").open("w")),
        stderr=stack.enter_context(log.open("w")),
    )
    stack.callback(kill, process)
    return process


def wait_until(condition, process, log):
    deadline_s = time.monotonic() + 240
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline_s, log.read_text()
        time.sleep(0.1)


def addresses(processes):
    found = set()
    for member in (member for process in processes for member in family(process)):
        with suppress(psutil.NoSuchProcess):
            found |= {(end.ip, member.name()) for c in member.net_connections() for end in (c.laddr, c.raddr) if end}
    return found


def is_training(node):
    with suppress(psutil.NoSuchProcess):
        return any("_train_on_node" in " ".join(member.cmdline()) for member in family(node))
    return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_a_search_survives_the_death_of_a_node_with_a_board(tones, tmp_path, monkeypatch):
    address, run, logs = f"127.0.0.1:{free_port()}", tmp_path / "run", [tmp_path / f"{name}.log" for name in "abc"]
    (tmp_path / "short.toml").write_text("[training]\nepochs = 60\n[evolution]\nfinalists = 0")

    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", str(tmp_path / "token"))
    monkeypatch.setenv("RES_OPTIONS", "attempts:0")  # Ray looks up this computer's name

    def trained():
        with suppress(InputError), closing(RunStore(run)) as store:
            return sum(candidate.fitness is not None for candidate in store.candidates())
        return 0

    with ExitStack() as stack:
        nodes = []
        for log, options in zip(
            logs, (("--port", address.partition(":")[2]), ("--join", address, "--name", "lab")), strict=False
        ):
            nodes.append(start(stack, log, "node", *options, "--workers", 1))
            wait_until(lambda log=log: "Ray runtime started" in log.read_text(), nodes[-1], log)
        options = ("--ray", address, "--board", "virtual,lab@virtual", "--config", tmp_path / "short.toml")
        search = start(stack, logs[2], "evolve", tones, *options, "--candidates", 12, "--out", run, "--json")
        wait_until(lambda: trained() >= 1, search, logs[2])
        assert not [entry for entry in addresses([*nodes, search]) if entry[0] not in LOOPBACK]
        wait_until(lambda: is_training(nodes[1]), search, logs[2])
        kill(nodes[1])
        assert search.wait(300) == 0, logs[2].read_text()
    summary = json.loads(logs[2].with_suffix(".out").read_text())
    assert summary["candidates"] == 12 and State.FAILED not in summary["states"] and len(summary["boards"]) == 2


def test_a_cluster_that_is_not_there_is_named_at_once(tones, tmp_path):
    assert_refused(
        command("evolve", tones, "--ray", f"127.0.0.1:{free_port()}", "--out", tmp_path / "run"), "no Ray cluster"
    )
    assert_refused(command("evolve", tones, "--board", "lab@virtual", "--out", tmp_path / "run"), "needs --ray")
