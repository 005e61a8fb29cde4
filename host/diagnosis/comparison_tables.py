"""What `doctor --compare` shows."""

from rich.table import Table

from host.board.fit_file import FitFile
from host.board.specs import board_spec
from host.report.terminal import table


def comparison_tables(result: FitFile) -> list[Table | str]:
    probes = (
        (
            probe.name,
            probe.board_cycles,
            f"{probe.simulated_cycles / probe.board_cycles - 1:+.1%}",
            f"{probe.fitted_cycles / probe.board_cycles - 1:+.1%}",
        )
        for probe in result.probes
    )
    assumed = board_spec(result.board).simulated_chip()
    numbers = ((name, f"{getattr(assumed, name):g}", f"{value:g}") for name, value in result.fit)
    shown: list[Table | str] = [
        table("The simulation's error", ("Probe", f"Cycles ({result.origin})", "Before", "Fitted"), probes),
        table("The chip's numbers", ("Number", "Before", "Fitted"), numbers),
    ]
    if result.millivolts is None:
        shown.append("There is no PPK2, so the currents were not fitted.")
    return shown
