"""`doctor --compare`, on a virtual board whose numbers it is not told."""

import json

import pytest

from benchmarks.board_fit import HIDDEN, errors, hidden_board
from host.board.choice import BoardChoice
from host.board.connection import open_board
from host.records.errors import InputError
from tests.support import as_json, assert_refused, command, small_model


def test_the_fit_finds_hidden_numbers_and_holds_for_other_models(tmp_path):
    hidden, out = hidden_board(HIDDEN[0], tmp_path / "hidden.json"), tmp_path / "fit.json"
    result = as_json(command("doctor", "--compare", "--board", hidden, "--millivolts", 2500, "--out", out, "--json"))
    assert result["origin"] == "simulated"
    assert result["fit"] == pytest.approx(HIDDEN[0].model_dump(), rel=0.02)
    models = [small_model(0, 7), small_model(1, 48), small_model(2, 8, "float32")]
    assert max(errors("virtual", hidden, models)) > 0.1
    assert max(errors(f"virtual:{out}", hidden, models)) < 0.02
    with open_board(BoardChoice(f"virtual:{out}")) as board:
        assert board.simulated and str(out) in board.description
    assert_refused(command("doctor", "--compare", "--board", hidden, "--out", out), "exists already")


@pytest.mark.parametrize(("name", "value"), [("cache_bytes", 3000), ("flash_read_wait_cycles", -1), ("speed", 1)])
def test_a_damaged_file_is_refused(tmp_path, name, value):
    path = tmp_path / "fit.json"
    board = hidden_board(HIDDEN[0], path)
    stored = json.loads(path.read_text())
    stored["fit"][name] = value
    path.write_text(json.dumps(stored))
    with pytest.raises(InputError, match=name), open_board(BoardChoice(board)):
        pass
