"""Steps that drive the int8 assembly routines."""

import numpy as np

from codegen.kernels.filter import Filter
from codegen.memory_plan import Overlap, align
from codegen.rendering import render
from codegen.step import Step
from codegen.thumb.assembly import OutOfReachError
from codegen.thumb.matrix import QUAD, MatrixProduct
from codegen.thumb.planar import PlanarFilter


def matrix_step(layer: Filter) -> Step:
    window = layer.window
    # A patch is read as runs of adjacent bytes, each padded with zero weights to whole words.
    rows_are_runs = layer.groups == 1 and window.columns.dilation == 1
    runs = window.rows.kernel if rows_are_runs else 1
    run_bytes = layer.kernel[0].size // runs
    by_run = layer.kernel.reshape(layer.channels, runs, run_bytes)
    weights = np.pad(by_run, ((0, 0), (0, 0), (0, -run_bytes % QUAD))).reshape(layer.channels, -1)
    group_channels = layer.channels // layer.groups
    product = MatrixProduct(weights, layer.bias_for_raw_inputs, layer.scaling, window.output_pixels, group_channels)

    whole_tiles = window.is_pointwise and layer.groups == 1
    last_pixels = window.output_pixels % product.tile_pixels
    run_quads = align(run_bytes) // QUAD
    routines = {"multiply": product.multiply(product.tile_pixels)}
    if last_pixels:
        routines["multiply_last"] = product.multiply(last_pixels)
    if whole_tiles:
        routines["widen"] = product.widen(product.tile_pixels, run_quads, rows_are_pixels=True)
    if last_pixels or not whole_tiles:
        routines["widen_pixel"] = product.widen(runs, run_quads, rows_are_pixels=False)
    gathers = not rows_are_runs or window.rows.is_padded or window.columns.is_padded
    stream = product.weight_stream()
    body = render(
        "convolution_matrix.c.j2",
        layer=layer,
        product=product,
        names={role: routine.name for role, routine in routines.items()},
        rows_are_runs=rows_are_runs,
        run_pitch=align(run_bytes),
        gathers=gathers,
        block_words=stream.shape[1],
    )
    return Step(
        body=body,
        reads={"input": layer.source, "weights": stream},
        writes={"output": layer.operator.output},
        scratch_bytes=product.tile_bytes + gathers * weights.shape[1],
        overlaps={layer.source: Overlap(layer.lead_bytes(pixels_read_ahead=1))} if layer.groups == 1 else {},
        definitions=[routine.definition for routine in routines.values()],
    )


def planar_step(layer: Filter) -> Step:
    planar = PlanarFilter(layer.window, layer.kernel[:, :, 0], layer.bias_for_raw_inputs, layer.scaling)
    if planar.plane_words * 4 > 4 * layer.source.size + 1024:  # a wide dilation, nearly all padding
        raise OutOfReachError
    routine = planar.routine(layer.input_channels)
    in_place = layer.channels == layer.input_channels
    return Step(
        body=render("convolution_planar.c.j2", layer=layer, planar=planar, name=routine.name),
        reads={"input": layer.source, "table": planar.table()},
        writes={"output": layer.operator.output},
        scratch_bytes=4 * planar.plane_words,
        overlaps={layer.source: Overlap(exactly=True)} if in_place else {},
        definitions=[routine.definition],
    )
