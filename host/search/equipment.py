"""Opens the boards and starts the workers that the settings ask for, here or on a Ray cluster."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from host.board.choice import BoardChoice
from host.places import cluster, meter
from host.places.local import LocalWorkers, default_workers
from host.places.station import Station
from host.records.errors import InputError
from host.search.settings import Settings


def open_stations(stack: ExitStack, settings: Settings) -> Mapping[str, meter.Station]:
    """Each of the comma-separated boards may be NODE@BOARD."""
    if settings.ray and settings.workers:
        raise InputError("on a cluster, `evoboard node --workers` sets the number of workers")
    if settings.ray:
        stack.enter_context(cluster.joined(settings.ray))
    choice = BoardChoice.among(dict(settings))
    boards = [name.strip() for name in choice.board.split(",")]
    kits = [name.strip() for name in choice.ppk2.split(",")]
    if kits in (["auto"], ["none"]):
        kits *= len(boards)
    if len(kits) != len(boards):
        raise InputError(f"--ppk2 needs a port, auto or none for each of the {len(boards)} boards")
    stations: dict[str, meter.Station] = {}
    for index, (name, kit) in enumerate(zip(boards, kits, strict=True), start=1):
        node, _, board = name.rpartition("@")
        if node and not settings.ray:
            raise InputError(f"{name} is a board on another computer, which needs --ray")
        wanted = replace(choice, board=board, ppk2=kit)
        station = cluster.RemoteStation(node, wanted, settings.engine) if node else Station(wanted, settings.engine)
        stations[f"{index} ({name})"] = stack.enter_context(closing(station))
    if len({station.facts() for station in stations.values()}) > 1:
        raise InputError("the boards are not alike: " + "; ".join(s.facts().description for s in stations.values()))
    return stations


def start_workers(settings: Settings, log: Path) -> LocalWorkers | cluster.RayWorkers:
    if settings.ray:
        return cluster.RayWorkers()
    return LocalWorkers(settings.workers or default_workers(), log)
