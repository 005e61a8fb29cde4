"""Writes a model as plain C that is also a Zephyr module, and as files for TensorFlow Lite Micro."""

import json
import re
from dataclasses import dataclass
from typing import Any

from codegen.audio_front_end import OPERATOR_NAME
from codegen.graph import Graph, Tensor, require
from codegen.listening import require_detector
from codegen.program import compile_graph
from codegen.rendering import C_SOURCES, render, template_names
from codegen.self_test import MULTIPLIERS, self_test
from codegen.step import Target
from codegen.streaming_front_end import stream_of
from codegen.tflm import OPERATOR_SETS, arena_bound_bytes, resolver_header
from codegen.tflm_faults import tflm_fault

EXPORT_VERSION = 1
TFLM_AUDIO_FILES = ("audio.h", "audio_operator.cc")


@dataclass(frozen=True, kw_only=True)
class Sources:
    files: dict[str, str]  # the text of each header and C file, by its name
    uses_floats: bool


def require_identifier(name: str) -> None:
    require(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name), f"the name {name!r} is not a C identifier")


def export_files(graph: Graph, name: str = "model") -> dict[str, str]:
    """The text of each file, by its path within the export."""
    obstacle = tflm_obstacle(graph)  # before compiling settles the free sizes
    sources = c_sources(graph, name)
    compiled = [file for file in sources.files if file.endswith(".c")]
    return {
        **sources.files,
        "model.json": description_json(graph, obstacle),
        "CMakeLists.txt": render("export/CMakeLists.txt.j2", name=name, sources=compiled),
        "zephyr/module.yml": render("export/module.yml.j2", name=name),
        "example/CMakeLists.txt": render("export/example_CMakeLists.txt.j2", name=name),
        **_example_files(graph, name, uses_floats=sources.uses_floats),
    }


def c_sources(graph: Graph, name: str) -> Sources:
    require_identifier(name)
    if graph.metadata.listening:
        require_detector(graph)
    programs = {target.value: compile_graph(graph, target) for target in Target}
    values = {"name": name, "graph": graph, "programs": programs, "stream": stream_of(graph), "slides": slides(graph)}
    files = {
        f"{name}.h": render("export/model.h.j2", **values),
        f"{name}_arena.h": render("export/arena.h.j2", **values),
        **{f"{name}_{target}.c": render("export/model.c.j2", target=target, **values) for target in programs},
        f"{name}_self_test.c": render(
            "export/self_test.c.j2", test=self_test(graph), multipliers=MULTIPLIERS, **values
        ),
    }
    if values["stream"] or values["slides"]:
        files[f"{name}_stream.c"] = render("export/stream.c.j2" if values["stream"] else "export/slide.c.j2", **values)
    return Sources(files=files, uses_floats=any(program.uses_floats for program in programs.values()))


def slides(graph: Graph) -> bool:
    """Whether it is a searched model that takes a window of sensor rows."""
    if not graph.metadata.data_kind or graph.metadata.listening or len(graph.inputs) != 1:
        return False
    source = graph.inputs[0]
    return source.dtype.kind == "f" and len(source.shape) == 3 and source.shape[1] > 1


def description_json(graph: Graph, obstacle: str | None = None) -> str:
    """`obstacle` is why there are no files for TFLM."""
    description: dict[str, Any] = {
        "version": EXPORT_VERSION,
        "inputs": [_describe(tensor) for tensor in graph.inputs],
        "outputs": [_describe(tensor) for tensor in graph.outputs],
    }
    description |= graph.metadata.model_dump(include={"labels", "columns", "pixel_range"}, exclude_none=True)
    if graph.metadata.rate_hz:
        description["sample_rate"] = graph.metadata.rate_hz
    if graph.metadata.data_kind:
        description["task"] = graph.metadata.task
    if graph.metadata.listening:
        description["listening"] = graph.metadata.listening.model_dump()
    if obstacle:
        description["tflm_left_out"] = obstacle
    return json.dumps(description, indent=2) + "\n"


def _example_files(graph: Graph, name: str, *, uses_floats: bool) -> dict[str, str]:
    """A detector of sounds gets an application that listens to a microphone."""
    if graph.metadata.listening and graph.inputs[0].dtype == "int16":
        return microphone_example(name)
    return {
        "example/main.c": render("export/example.c.j2", graph=graph, name=name, slides=slides(graph)),
        "example/prj.conf": render("export/example_prj.conf.j2", uses_floats=uses_floats),
    }


def microphone_example(name: str) -> dict[str, str]:
    templates = [template for template in template_names() if template.startswith("microphone/")]
    return {
        template.replace("microphone", "example", 1).removesuffix(".j2"): render(template, name=name)
        for template in templates
    }


def tflm_obstacle(declared: Graph) -> str | None:
    """Why an export has no files for TFLM, if it has none. The shapes must still be those of the file."""
    if missing := sorted({operator.kind for operator in declared.all_operators} - OPERATOR_SETS["all"]):
        return f"TensorFlow Lite Micro, as in Zephyr 4.3, lacks {', '.join(missing)}"
    fault = tflm_fault(declared)
    return f"TensorFlow Lite Micro is wrong for this model: {fault}" if fault else None


def tflm_audio_files() -> dict[str, str]:
    return {f"tflm/{file}": (C_SOURCES / file).read_text(encoding="utf-8") for file in TFLM_AUDIO_FILES}


def tflm_files(content: bytes, graph: Graph, name: str, exact_arena: tuple[int, str] | None = None) -> dict[str, str]:
    """For a model without a `tflm_obstacle`. `exact_arena` is a size, and the board that gave it."""
    kinds = [operator.kind for operator in graph.all_operators]
    arena_bytes, measured_on = exact_arena or (arena_bound_bytes(graph), None)
    files = {
        f"{name}_tflite.h": render("export/tflm_model.h.j2", name=name, content=content),
        f"{name}_tflite.cc": render("export/tflm_model.cc.j2", name=name, content=content),
        f"{name}_tflm_arena.h": render(
            "export/tflm_arena.h.j2",
            name=name,
            arena_bytes=arena_bytes,
            measured_on=measured_on,
            variables=kinds.count("VAR_HANDLE"),
        ),
        f"{name}_resolver.h": resolver_header(name, kinds),
    }
    files = {f"tflm/{file}": text for file, text in files.items()}
    return files | tflm_audio_files() if OPERATOR_NAME in kinds else files


def _describe(tensor: Tensor) -> dict[str, Any]:
    scale = tensor.scale if len(tensor.scales) else None
    return {
        "name": tensor.name,
        "shape": tensor.shape,
        "dtype": tensor.dtype.name,
        "scale": scale,
        "zero_point": tensor.zero_point,
    }
