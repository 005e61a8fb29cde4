"""Steps that drive the assembly routines."""

import numpy as np

from codegen.kernels.filter import Filter
from codegen.memory_plan import Overlap, align
from codegen.rendering import render
from codegen.step import Step
from codegen.thumb.assembly import OutOfReachError
from codegen.thumb.float_product import FloatProduct
from codegen.thumb.integer_product import Int8Product, IntegerProduct
from codegen.thumb.planar import PlanarFilter
from codegen.thumb.product import Product


def _product(layer: Filter, weights: np.ndarray) -> Product:
    shared = (weights, layer.window.output_pixels, layer.channels // layer.groups)
    if layer.source.dtype == np.float32:
        return FloatProduct(*shared, layer.bias, layer.bounds)
    if layer.source.dtype == np.int16:
        if layer.groups > 1 or layer.source.zero_point:
            raise OutOfReachError
        return IntegerProduct(*shared)
    is_one_run = layer.window.is_pointwise and layer.window.output_pixels == layer.groups == 1
    return Int8Product(*shared, layer.bias_for_raw_inputs, layer.scaling, is_one_run)


def matrix_step(layer: Filter) -> Step:
    window, item_bytes = layer.window, layer.source.dtype.itemsize
    # A patch is read as runs of adjacent elements, each padded with zero weights to whole words of weights.
    rows_are_runs = layer.groups == 1 and window.columns.dilation == 1
    runs = window.rows.kernel if rows_are_runs else 1
    by_run = layer.kernel.reshape(layer.channels, runs, -1)
    by_run = np.pad(by_run, ((0, 0), (0, 0), (0, -by_run.shape[2] % (4 // by_run.itemsize))))
    product, run_bytes = _product(layer, by_run.reshape(layer.channels, -1)), by_run.shape[2] * item_bytes

    whole_tiles = window.is_pointwise and layer.groups == 1
    last_pixels = window.output_pixels % product.tile_pixels
    routines = {"multiply": product.multiply(product.tile_pixels)}
    if last_pixels:
        routines["multiply_last"] = product.multiply(last_pixels)
    if whole_tiles and not product.reads_input_directly:
        routines["widen"] = product.widen(product.tile_pixels, run_bytes // 4, rows_are_pixels=True)
    if last_pixels or not whole_tiles:
        routines["widen_pixel"] = product.widen(runs, run_bytes // 4, rows_are_pixels=False)
    gathers = not rows_are_runs or window.rows.is_padded or window.columns.is_padded
    leaves_sums = layer.source.dtype == np.int16
    stream, patch_bytes = product.weight_stream(), gathers * runs * run_bytes
    body = render(
        "convolution_matrix.c.j2",
        layer=layer,
        product=product,
        names={role: routine.name for role, routine in routines.items()},
        rows_are_runs=rows_are_runs,
        run_pitch=run_bytes,
        patch_bytes=patch_bytes,
        leaves_sums=leaves_sums,
        block_words=stream.shape[1],
    )
    may_overlap = layer.groups == 1 and not product.reads_input_directly
    return Step(
        body=body,
        reads={"input": layer.source, "weights": stream, **(layer.output_tables if leaves_sums else {})},
        writes={"output": layer.operator.output},
        scratch_bytes=product.tile_bytes + align(patch_bytes) + leaves_sums * 4 * product.tile_pixels * layer.channels,
        overlaps={layer.source: Overlap(layer.lead_bytes(pixels_read_ahead=1))} if may_overlap else {},
        definitions=[routine.definition for routine in routines.values()],
    )


def planar_step(layer: Filter) -> Step:
    if layer.source.dtype != np.int8:
        raise OutOfReachError
    planar = PlanarFilter(layer.window, layer.kernel[:, :, 0], layer.bias_for_raw_inputs, layer.scaling)
    if planar.plane_words > layer.source.size + 256:  # a wide dilation, nearly all padding
        raise OutOfReachError
    routine = planar.routine(layer.input_channels)
    in_place = layer.channels == layer.input_channels and layer.operator.output.size <= layer.source.size
    return Step(
        body=render("convolution_planar.c.j2", layer=layer, planar=planar, name=routine.name),
        reads={"input": layer.source, "table": planar.table()},
        writes={"output": layer.operator.output},
        scratch_bytes=4 * planar.plane_words,
        overlaps={layer.source: Overlap(exactly=True)} if in_place else {},
        definitions=[routine.definition],
    )
