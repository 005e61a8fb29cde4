"""Writes the generated part of the Zephyr image. CMake calls it: BOARD FOLDER [MODEL.tflite ...]"""

import sys
from pathlib import Path

from codegen.graph import ModelError
from codegen.rendering import render
from codegen.tflite_reader import parse_graph, read_model_file
from codegen.tflm import OPERATOR_SETS, arena_bound_bytes, resolver_header
from host.board.specs import BoardSpec, board_spec
from host.records.errors import InputError


def generated_files(board: BoardSpec, models: list[Path]) -> dict[str, str]:
    """With `models`, the image has only their operators, and an arena sized for the largest."""
    operators, arena_bytes = OPERATOR_SETS[board.tflm_operators], board.arena_bytes
    if models:
        graphs = [parse_graph(read_model_file(path)) for path in models]
        operators = {operator.kind for graph in graphs for operator in graph.operators}
        arena_bytes = min(board.arena_bytes, max(map(arena_bound_bytes, graphs)))
    return {
        "runner_config.h": render("runner/config.h.j2", board=board, arena_bytes=arena_bytes),
        "runner_resolver.h": resolver_header("runner", operators),
        "store.ld": render("runner/store.ld.j2", board=board),
    }


def main() -> None:
    board_name, folder, *models = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, text in generated_files(board_spec(board_name), list(map(Path, models))).items():
        path = Path(folder, name)
        if not path.exists() or path.read_text(encoding="utf-8") != text:  # an untouched file is not compiled again
            path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except (InputError, ModelError, OSError) as error:
        sys.exit(f"error: {error}")
