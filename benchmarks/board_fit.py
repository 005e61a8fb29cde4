"""How near `doctor --compare` brings the simulation to virtual boards with hidden numbers. Fails above 2%.

python -m benchmarks.board_fit MODEL.tflite ...
"""

import sys
import tempfile
from pathlib import Path

from host.board.choice import BoardChoice
from host.board.connection import open_board
from host.board.fit_file import Fit, FitFile
from host.board.specs import REFERENCE_BOARD
from host.diagnosis.comparison import compare
from host.measuring.deployment import deploy
from host.measuring.session import measure

TARGET_ERROR = 0.02
HIDDEN = (
    Fit(
        cache_bytes=1024,
        cache_line_bytes=8,
        cache_miss_wait_cycles=2.5,
        flash_read_wait_cycles=3,
        branch_refill_cycles=1.4,
        active_ma=4.1,
        asleep_ma=0.006,
    ),
    Fit(
        cache_bytes=8192,
        cache_line_bytes=32,
        cache_miss_wait_cycles=5,
        flash_read_wait_cycles=0.7,
        branch_refill_cycles=3,
        active_ma=2.8,
        asleep_ma=0.002,
    ),
)


def hidden_board(numbers: Fit, path: Path) -> str:
    stored = FitFile(board=REFERENCE_BOARD, origin="simulated", millivolts=None, fit=numbers, probes=[])
    path.write_text(stored.model_dump_json(), encoding="utf-8")
    return f"virtual:{path}"


def errors(board: str, true_board: str, models: list[bytes]) -> list[float]:
    """The relative errors of each model's cycles and energy."""
    found = []
    with open_board(BoardChoice(board)) as simulation, open_board(BoardChoice(true_board)) as truth:
        for content in models:
            model = deploy(content, "compiled", truth.runner.identity)
            simulated, true = measure(simulation, model, thorough=False), measure(truth, model, thorough=False)
            assert simulated.energy_mj and true.energy_mj
            found += [abs(simulated.cycles / true.cycles - 1), abs(simulated.energy_mj / true.energy_mj - 1)]
    return found


def main() -> int:
    models = [Path(name).read_bytes() for name in sys.argv[1:]]
    if not models:
        sys.exit(__doc__)
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for numbers in HIDDEN:
            hidden, fitted = hidden_board(numbers, Path(folder, "hidden.json")), Path(folder, "fit.json")
            with open_board(BoardChoice(hidden)) as board:
                fitted.write_text(compare(board, []).model_dump_json(), encoding="utf-8")
            before, after = max(errors("virtual", hidden, models)), max(errors(f"virtual:{fitted}", hidden, models))
            print(f"{numbers}\n  greatest error in cycles or energy: {before:.2%} before, {after:.2%} fitted")
            worst = max(worst, after)
    return 1 if worst > TARGET_ERROR else 0


if __name__ == "__main__":
    sys.exit(main())
