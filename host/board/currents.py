"""Tells a board's usual currents from those of a faulty set-up."""

from host.board.specs import BoardSpec


def unusual_current(board: BoardSpec, millivolts: int, running_ma: float, idle_ma: float) -> str | None:
    """The likely cause, if either current is outside the board's range."""
    least_ma, most_ma = (limit_ma * board.current_factor(millivolts) for limit_ma in board.running_ma)
    least_idle_ma, most_idle_ma = board.idle_ma
    if running_ma < least_ma / 10:
        cause = f"almost no current flows through the PPK2, so something else powers the chip: {board.supply_wiring}"
    elif running_ma < least_ma or idle_ma < least_idle_ma:
        cause = f"a second supply probably shares the load ({board.supply_wiring}), or --millivolts is too low"
    elif idle_ma > most_ma / 2 and idle_ma > most_idle_ma:
        cause = f"the PPK2 probably feeds more than the chip: {board.supply_wiring}"
    elif idle_ma > most_idle_ma:
        cause = (
            "a debugger probably keeps the chip awake: close it, and cycle the power. "
            f"Otherwise the PPK2 feeds more than the chip: {board.supply_wiring}"
        )
    elif running_ma > most_ma:
        cause = "the supply is probably lower than --millivolts says, or the chip's DC/DC converter is off"
    else:
        return None
    return (
        f"the PPK2 reads {running_ma:.3g} mA running and {idle_ma:.3g} mA idle, but at {millivolts} mV the "
        f"{board.title} takes {least_ma:.3g} to {most_ma:.3g} and {least_idle_ma:g} to {most_idle_ma:g} "
        f"(boards/{board.name}/board.toml); {cause}"
    )
