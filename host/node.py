"""Start a node of a Ray cluster, without usage statistics or cloud detection. It runs until Ctrl-C."""

import os
import secrets
import site
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from host.commands import cli
from host.places.cluster_settings import LOOPBACK_NAMES, quiet_environment
from host.records.errors import InputError

# Ray lets a second node join only where it would also swap loopback for the outward address.
JOIN_ON_LOOPBACK = """
from ray._private import ray_constants, services
from ray.scripts import scripts
ray_constants.ENABLE_RAY_CLUSTER = True
services.get_node_ip_address = lambda address=None: "127.0.0.1"
scripts.main()
"""


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--join", metavar="ADDRESS", help="the head's address (default: this node is the head)")
    add("--listen", default="127.0.0.1", metavar="IP", help="default: loopback")
    add("--port", type=int, default=6379, help="of the head (default: 6379)")
    add("--name", help="for --board NAME@PORT; its host name and address work too")
    add("--workers", type=int, help="training processes (default: one for each core)")


def run(arguments: Namespace) -> cli.Outcome:
    from codegen.toolchain import cache_folder

    if find_spec("ray") is None:
        raise InputError("a node needs Ray: run `pip install '.[ray]'` in evoboard's folder")
    join, listen = arguments.join, arguments.listen
    if join and listen in LOOPBACK_NAMES and join.rpartition(":")[0] not in LOOPBACK_NAMES:
        raise InputError("to join a head on another computer, give this one's address with --listen")
    options = [f"--node-ip-address={listen}", "--block", "--disable-usage-stats"]
    options += [f"--address={join}"] if join else ["--head", f"--port={arguments.port}", "--include-dashboard=false"]
    if arguments.name:
        options.append(f"--node-name={arguments.name}")
    if arguments.workers is not None:
        options.append(f"--num-cpus={arguments.workers}")
    with tempfile.TemporaryDirectory(prefix="evoboard-") as home:
        # Even without usage statistics, a head asks the clouds' metadata services, unless this file is in its home.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
        environment = os.environ | quiet_environment(listen) | dict.fromkeys(("HOME", "USERPROFILE"), home)
        environment |= {"EVOBOARD_CACHE": str(cache_folder()), "PYTHONUSERBASE": site.getuserbase()}
        environment |= _token_environment(is_head=not join)
        address = join or f"{listen}:{arguments.port}"
        cli.console(stderr=True).print(f"Starting. Search with `evoboard evolve --ray {address}`.")
        program = ["-c", JOIN_ON_LOOPBACK] if join and listen in LOOPBACK_NAMES else ["-m", "ray.scripts.scripts"]
        command = [sys.executable, "-P", *program, "start", *options]
        with subprocess.Popen(command, env=environment, stdout=2) as ray:
            try:
                status = ray.wait()
            finally:
                ray.terminate()
    return cli.Outcome({"status": status}, [], cli.CHECK_FAILED if status else 0)


def _token_environment(*, is_head: bool) -> dict[str, str]:
    """Every node needs the head's token."""
    if "RAY_AUTH_TOKEN" in os.environ:
        return {}
    path = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")
    if not path.exists():
        if not is_head:
            raise InputError(f"copy the head's token to {path}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_text(secrets.token_hex(32), encoding="utf-8")
    return {"RAY_AUTH_TOKEN_PATH": str(path)}


if __name__ == "__main__":
    cli.main("node")
