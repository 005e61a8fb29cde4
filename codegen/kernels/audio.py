"""Checks the audio front end's operator, and calls its C with every size known."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from codegen.audio_front_end import OPERATOR_NAME, OPERATOR_VERSION
from codegen.graph import Operator, Tensor, require
from codegen.kernels.checks import common_type, require_shape
from codegen.memory_plan import Overlap
from codegen.rendering import render
from codegen.step import Room, Step, Target
from codegen.thumb.audio import AudioRoutine

WINDOW_SIZES = (64, 128, 256, 512, 1024)
TABLE_NAMES = ("taper", "twiddles", "edges", "slopes", "cosines")
MIN_FRAMES_TO_STAGE = 16  # with fewer, as in a stream, a copy of the table in RAM saves too little


@dataclass(frozen=True)
class AudioPlan:
    """The fields of the C's `audio_plan`."""

    sizes: dict[str, int]
    tables: dict[str, Tensor]
    features: int  # of a frame


def audio_plan(operator: Operator) -> AudioPlan:
    source, output = operator.input(), operator.output
    version, hop = operator.input(1).values.astype(np.int32).tolist()
    require(version == OPERATOR_VERSION, "the model was made by a newer evoboard; upgrade")
    require(len(operator.inputs) in (4, 6, 7), "it has the wrong number of tables")
    tables = {name: operator.input(i) for i, name in zip(range(2, len(operator.inputs)), TABLE_NAMES, strict=False)}
    common_type(source, *tables.values(), allowed=("int16",))
    common_type(output, allowed=("int8",))
    window = tables["taper"].size
    require(window in WINDOW_SIZES and window <= source.size, f"its window must be one of {WINDOW_SIZES} samples")
    require(0 < hop <= source.size and hop % 2 == 0, "its hop must be even and positive")
    require_shape(tables["twiddles"], (3 * window // 4, 2))
    bands = coefficients = 0
    if "edges" in tables:
        edges = tables["edges"].values.ravel()
        bands = len(edges) - 2
        in_order = np.all(np.diff([0, *edges, window // 2]) >= 0)
        require(0 < bands <= window // 2 and in_order, "its mel bands are out of order")
        require_shape(tables["slopes"], (bands + 1, 2))
    if "cosines" in tables:
        coefficients = tables["cosines"].shape[0]
        require_shape(tables["cosines"], (coefficients, bands))
    frames, features = (source.size - window) // hop + 1, coefficients or bands or window // 2 + 1
    require(output.size == frames * features, f"its output should hold {frames} frames of {features}")
    sizes = {"window": window, "hop": hop, "frames": frames, "bands": bands, "coefficients": coefficients}
    return AudioPlan(sizes, tables, features)


def audio_front_end(operator: Operator, target: Target) -> Step:
    plan, source = audio_plan(operator), operator.input()
    sizes, tables = plan.sizes, plan.tables
    values = {name: table.values for name, table in tables.items()}
    if target is Target.DSP:
        generated = AudioRoutine(sizes, values)
        definition, values = generated.routine.definition, {"table": generated.table}
        body = f"{generated.routine.name}(input, output, table, scratch);"
    else:
        body, definition = render("audio_call.c.j2", sizes=sizes, tables=tables), render("audio.h")
    step = Step(
        body=body,
        reads={"input": source, **values},
        writes={"output": operator.output},
        scratch_bytes=4 * sizes["window"] + 8,
        overlaps={source: Overlap(sizes["frames"] * max(0, plan.features - 2 * sizes["hop"]))},
        definitions=[definition],
    )
    if target is Target.DSP and sizes["frames"] >= MIN_FRAMES_TO_STAGE:
        step.faster = partial(_with_table_in_ram, step, values["table"].nbytes)
    return step


def _with_table_in_ram(step: Step, table_bytes: int, room: Room) -> Step | None:
    (source, overlap), output = *step.overlaps.items(), step.writes["output"]
    lead_bytes = overlap.lead_bytes if room.may_overlap else output.size_bytes
    if max(lead_bytes + source.size_bytes, output.size_bytes) + step.scratch_bytes + table_bytes > room.most_bytes:
        return None
    place = f"(uint32_t *)scratch + {step.scratch_bytes // 4}"
    body = f"copy_bytes({place}, table, {table_bytes});\ntable = {place};\n{step.body}"
    return replace(step, body=body, scratch_bytes=step.scratch_bytes + table_bytes, faster=None)


KERNELS = {OPERATOR_NAME: audio_front_end}
