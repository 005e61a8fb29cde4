"""Writes a model as plain C that is also a Zephyr module."""

import json
import re
from typing import Any

from codegen.graph import Graph, Tensor, require
from codegen.program import compile_graph
from codegen.rendering import render
from codegen.step import Target

EXPORT_VERSION = 1


def export_files(graph: Graph, name: str = "model") -> dict[str, str]:
    """The text of each file, by its path within the export."""
    require(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name), f"the name {name!r} is not a C identifier")
    programs = {target.value: compile_graph(graph, target) for target in Target}
    values = {"name": name, "graph": graph, "programs": programs}
    description: dict[str, Any] = {
        "version": EXPORT_VERSION,
        "inputs": [_describe(tensor) for tensor in graph.inputs],
        "outputs": [_describe(tensor) for tensor in graph.outputs],
    }
    description |= {key: getattr(graph, key) for key in ("labels", "sample_rate") if getattr(graph, key)}
    return {
        f"{name}.h": render("export/model.h.j2", **values),
        f"{name}_arena.h": render("export/arena.h.j2", **values),
        **{f"{name}_{target}.c": render("export/model.c.j2", target=target, **values) for target in programs},
        "model.json": json.dumps(description, indent=2) + "\n",
        "CMakeLists.txt": render("export/CMakeLists.txt.j2", **values),
        "zephyr/module.yml": render("export/module.yml.j2", **values),
    }


def _describe(tensor: Tensor) -> dict[str, Any]:
    scale = tensor.scale if len(tensor.scales) else None
    return {"shape": tensor.shape, "dtype": tensor.dtype.name, "scale": scale, "zero_point": tensor.zero_point}
