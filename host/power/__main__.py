"""List the inference windows in a raw PPK2 recording, which has the marker on D0."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from host.commands import cli
from host.records.errors import InputError

PIECE_BYTES = 1 << 17
MAX_METADATA_BYTES = 1 << 16
KIT_MILLIVOLTS = range(800, 5001)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("capture", type=Path, metavar="CAPTURE", help="the sample bytes as the kit sent them")
    parser.add_argument("--metadata", type=Path, required=True, metavar="FILE", help="the kit's metadata reply")
    parser.add_argument(
        "--millivolts", type=int, required=True, help="the supply voltage, which the kit cannot measure"
    )


def run(arguments: Namespace) -> cli.Outcome:
    from host.power.calibration import Calibration
    from host.power.samples import SAMPLE_RATE_HZ, WORD_BYTES
    from host.power.windows import WindowIntegrator
    from host.report.terminal import table

    if arguments.millivolts not in KIT_MILLIVOLTS:
        raise InputError(f"--millivolts must be from {KIT_MILLIVOLTS[0]} to {KIT_MILLIVOLTS[-1]}")
    with arguments.metadata.open(encoding="utf-8-sig", errors="replace") as file:
        integrator = WindowIntegrator(Calibration.parse(file.read(MAX_METADATA_BYTES)), arguments.millivolts)
    size_bytes = 0
    with arguments.capture.open("rb") as file:
        while piece := file.read(PIECE_BYTES):
            integrator.feed(piece)
            size_bytes += len(piece)
    integrator.feed(b"", is_last=True)
    if integrator.samples * WORD_BYTES <= size_bytes / 2:
        raise InputError(f"{arguments.capture} is not a raw PPK2 recording: most of it holds no samples")

    windows, duration_ms = integrator.windows, 1000 * integrator.samples / SAMPLE_RATE_HZ
    idle_ma = integrator.idle_current_ma
    rows = (
        (f"{w.start_ms:.2f}", f"{w.duration_ms:.2f}", w.energy_mj, w.mean_current_ma, w.lost_samples) for w in windows
    )
    return cli.Outcome(
        {"windows": [asdict(window) for window in windows], "duration_ms": duration_ms, "idle_current_ma": idle_ma},
        [
            table("", ("Start, ms", "ms", "mJ", "mA", "Lost samples"), rows),
            f"{len(windows)} whole windows on D0 in {duration_ms:g} ms",
        ],
    )


if __name__ == "__main__":
    cli.main("power")
