"""Steps that drive the assembly routines."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from codegen.kernels.filter import Filter
from codegen.memory_plan import Overlap, align
from codegen.rendering import render
from codegen.step import Spare, Step
from codegen.thumb.assembly import FLASH_WAIT_CYCLES, OutOfReachError, Routine
from codegen.thumb.fir import Fir
from codegen.thumb.float_planar import FloatPlanarFilter
from codegen.thumb.float_product import FloatProduct
from codegen.thumb.integer_product import Int8Product, IntegerProduct, SharedInt8Product
from codegen.thumb.planar import BLOCK_OUTPUTS, PlanarFilter
from codegen.thumb.product import Product
from codegen.thumb.stepwise import StepwiseFilter

MIN_TILES_TO_STAGE = 3  # copying a word to RAM costs about as much as two reads from flash lose
STRIP_BYTES = 2048
MAX_FIR_TAPS = 64
COPY_CYCLES, FLOAT_COPY_CYCLES = 5.5, 3.5  # estimates, for a word from flash and a value that goes to a plane
LIKELY_SPARE_BYTES, CODE_CYCLES = 4096, 1200
# Estimates for choosing between tiles and strips: a word of a block's weights by pixels, and a word of input.
PRODUCT_CYCLES, WIDENING_CYCLES, CALL_CYCLES, OUTPUT_CYCLES = (0, 15, 21, 28, 36), 5.5, 45, 7.5


def _product(layer: Filter, runs: np.ndarray) -> Product:
    """`runs` is the kernel as channels by runs of adjacent inputs. Zero weights pad each to whole words."""
    weights = np.pad(runs, ((0, 0), (0, 0), (0, -runs.shape[2] % (4 // runs.itemsize)))).reshape(layer.channels, -1)
    shared = (weights, layer.window.output_pixels, layer.channels // layer.groups)
    if layer.source.dtype == np.float32:
        return FloatProduct(*shared, layer.bias, layer.bounds)
    if layer.source.dtype == np.int16:
        if layer.groups > 1 or layer.source.zero_point:
            raise OutOfReachError
        return IntegerProduct(*shared)
    is_one_run = layer.window.is_pointwise and layer.window.output_pixels == layer.groups == 1
    kind = SharedInt8Product if layer.shares_weights else Int8Product
    return kind(*shared, layer.bias_for_raw_inputs, layer.scaling, is_one_run)


def _multiply_cycles(product: Product, pixels: int) -> float:
    tiles, rest = divmod(pixels, product.tile_pixels)
    products = (tiles * PRODUCT_CYCLES[product.tile_pixels] + PRODUCT_CYCLES[rest]) * product.weights.size / 8
    return products + pixels * len(product.weights) * OUTPUT_CYCLES


def _pointwise_savings(product: Product, pixels: int) -> float:
    """Its pixels are widened a tile at a time, and some of its weights will probably be read from RAM."""
    tiles, staged_words = pixels / product.tile_pixels, min(product.weights.size, LIKELY_SPARE_BYTES) / 4
    staging = staged_words * max(0, FLASH_WAIT_CYCLES * tiles - COPY_CYCLES)
    return (pixels - tiles) * CALL_CYCLES + staging


def matrix_step(layer: Filter) -> Step:
    window = layer.window
    rows_are_runs = layer.groups == 1 and window.columns.dilation == 1
    runs = window.rows.kernel if rows_are_runs else 1
    product = _product(layer, layer.kernel.reshape(layer.channels, runs, -1))
    is_plain_int8 = layer.source.dtype == np.int8 and not layer.shares_weights
    cycles = _multiply_cycles(product, window.output_pixels)
    cycles += window.output_pixels * (WIDENING_CYCLES * product.step_count + CALL_CYCLES)
    cycles += CODE_CYCLES
    if window.is_pointwise:
        cycles -= _pointwise_savings(product, window.output_pixels)
    if rows_are_runs and is_plain_int8 and window.columns.kernel > window.columns.stride:
        strips = [strip for pixels in (4, 3) if (strip := _strip_step(layer, pixels, cycles))]
        if strips:
            return min(strips, key=lambda strip: strip.cycles)
    return replace(_tile_step(layer, product, runs, rows_are_runs), cycles=cycles)


def _tile_step(layer: Filter, product: Product, runs: int, rows_are_runs: bool) -> Step:
    """Each pixel's patch is copied to the tile, wherever the pixels are."""
    window, run_bytes = layer.window, product.weights.shape[1] // runs * layer.source.dtype.itemsize
    whole_tiles = window.is_pointwise and layer.groups == 1
    last_pixels = window.output_pixels % product.tile_pixels
    routines = {}
    if whole_tiles and not product.reads_input_directly:
        routines["widen"] = product.widen(product.tile_pixels, run_bytes // 4, rows_are_pixels=True)
    if last_pixels or not whole_tiles:
        routines["widen_pixel"] = product.widen(runs, run_bytes // 4, rows_are_pixels=False)
    patch_bytes = runs * run_bytes * (not rows_are_runs or window.rows.is_padded or window.columns.is_padded)
    sum_bytes = 4 * product.tile_pixels * layer.channels if layer.leaves_sums else 0
    values = {"rows_are_runs": rows_are_runs, "run_pitch": run_bytes, "patch_bytes": patch_bytes}
    step = _step(layer, product, last_pixels, routines, "convolution_tiles.c.j2", values)
    return replace(step, scratch_bytes=product.tile_bytes + patch_bytes + sum_bytes)


def _strip_step(layer: Filter, pixels: int, cycles_to_beat: float) -> Step | None:
    """Neighbours in a row share most of their patches, so a stretch of the row is widened once, by columns."""
    rows, columns = layer.window.rows, layer.window.columns
    by_column = layer.kernel.reshape(layer.channels, rows.kernel, columns.kernel, -1).swapaxes(1, 2)
    depth_words = align(layer.input_channels) // 4
    column_bytes = 8 * rows.kernel * depth_words
    product = _product(layer, by_column.reshape(layer.channels, layer.window.taps, -1))
    product = replace(product, pixels=min(pixels, columns.output_size), strip_pitch_bytes=columns.stride * column_bytes)
    tile = product.tile_pixels
    fitting = (max(STRIP_BYTES, product.tile_bytes) // column_bytes - columns.kernel) // columns.stride + 1
    stretch = columns.output_size if fitting >= columns.output_size else max(1, fitting // tile) * tile
    strip_columns = (stretch - 1) * columns.stride + columns.kernel
    widening = rows.kernel * (strip_columns * (WIDENING_CYCLES * depth_words + 5) + CALL_CYCLES)
    cycles = _multiply_cycles(product, columns.output_size) + widening * columns.output_size / stretch
    cycles = cycles * layer.window.batches * rows.output_size + CODE_CYCLES
    if cycles >= cycles_to_beat:
        return None
    values = {"stretch": stretch, "column_bytes": column_bytes, "depth_words": depth_words}
    values["strip_bytes"] = strip_columns * column_bytes
    try:
        routines = {"widen": product.widen_columns(depth_words, column_bytes)}
        step = _step(layer, product, columns.output_size % tile, routines, "convolution_strips.c.j2", values)
    except OutOfReachError:
        return None
    return replace(step, cycles=cycles, scratch_bytes=values["strip_bytes"] + 4 * depth_words)


def _step(
    layer: Filter,
    product: Product,
    last_pixels: int,
    routines: dict[str, Routine],
    template: str,
    values: dict[str, Any],
) -> Step:
    routines["multiply"] = product.multiply(product.tile_pixels)
    if last_pixels:
        routines["multiply_last"] = product.multiply(last_pixels)
    stream, names = product.weight_stream(), {role: routine.name for role, routine in routines.items()}
    spare = None
    if layer.groups == 1 and layer.window.output_pixels >= MIN_TILES_TO_STAGE * product.tile_pixels:
        spare = Spare(stream[0].nbytes, layer.channels // product.block_channels)
    tables = layer.output_tables if layer.leaves_sums else {}
    if layer.shares_weights:
        tables["weight_sums"] = layer.kernel.sum(axis=(1, 2), dtype=np.int32)
    may_overlap = layer.groups == 1 and not product.reads_input_directly
    return Step(
        body=render(
            template,
            layer=layer,
            product=product,
            names=names,
            block_words=stream.shape[1],
            stages=bool(spare),
            **values,
        ),
        reads={"input": layer.source, "weights": stream, **tables},
        writes={"output": layer.operator.output},
        spare=spare,
        overlaps={layer.source: Overlap(layer.lead_bytes(pixels_read_ahead=1))} if may_overlap else {},
        definitions=[routine.definition for routine in routines.values()],
    )


def _quickest_planar(layer: Filter) -> tuple[Routine, PlanarFilter]:
    weights, choices = layer.kernel[:, :, 0], []
    for block_outputs in BLOCK_OUTPUTS:
        with suppress(OutOfReachError):
            planar = PlanarFilter(layer.window, weights, layer.depthwise_rescaler, block_outputs)
            choices.append((planar.routine(layer.input_channels), planar))
    if not choices:
        raise OutOfReachError
    return min(choices, key=lambda choice: choice[0].cycles + len(choice[0].lines))


def planar_step(layer: Filter) -> Step:
    planar: PlanarFilter | FloatPlanarFilter
    if layer.source.dtype == np.float32:
        planar = FloatPlanarFilter(layer.window, layer.channels, layer.bounds)
        routine, table = planar.routine(), np.column_stack([layer.kernel[:, :, 0], layer.bias])
        template = "convolution_float_planar.c.j2"
        cycles = layer.channels * (routine.cycles + CALL_CYCLES) + FLOAT_COPY_CYCLES * layer.source.size
    elif layer.source.dtype == np.int8:
        routine, planar = _quickest_planar(layer)
        table, template = planar.table(), "convolution_planar.c.j2"
        cycles = routine.cycles
    else:
        raise OutOfReachError
    if planar.plane_words > layer.source.size + 256:  # a wide dilation, nearly all padding
        raise OutOfReachError
    in_place = layer.channels == layer.input_channels and layer.operator.output.size <= layer.source.size
    return Step(
        body=render(template, layer=layer, planar=planar, name=routine.name),
        reads={"input": layer.source, "table": table},
        writes={"output": layer.operator.output},
        scratch_bytes=4 * planar.plane_words,
        cycles=cycles + len(routine.lines) + planar.plane_words,
        overlaps={layer.source: Overlap(exactly=True)} if in_place else {},
        definitions=[routine.definition],
    )


def stepwise_step(layer: Filter) -> Step:
    if layer.source.dtype != np.int8 or layer.channels != layer.input_channels:
        raise OutOfReachError
    stepwise = StepwiseFilter(layer.window, layer.kernel[:, :, 0], layer.bias_for_raw_inputs, layer.scaling)
    routine = stepwise.routine()
    return Step(
        body=f"{routine.name}(input, output, table);",
        reads={"input": layer.source, "table": stepwise.table()},
        writes={"output": layer.operator.output},
        overlaps={layer.source: Overlap(exactly=True)},
        definitions=[routine.definition],
    )


def fir_step(layer: Filter) -> Step:
    """One channel of int16 samples, rescaled by a power of two."""
    window, source = layer.window, layer.source
    if source.dtype != np.int16 or layer.kernel.size != window.taps or window.taps > MAX_FIR_TAPS:
        raise OutOfReachError
    scaling, bias = layer.scaling, int(layer.bias[0])
    shift = 1 - int(scaling.shifts[0])
    is_one_run = window.batches == window.rows.padded_size == 1 and not window.columns.is_padded
    is_plain = not (source.zero_point or scaling.zero_point) and (scaling.low, scaling.high) == (-32768, 32767)
    if not (is_one_run and is_plain and scaling.multipliers[0] == 2**30 and 0 <= shift <= 24 and abs(bias) < 2**29):
        raise OutOfReachError
    rounds_twice = layer.bias.dtype == np.int32 and shift > 1
    routine = Fir(window.columns, layer.kernel.ravel(), bias, shift, rounds_twice).routine()
    return Step(
        body=f"{routine.name}(input, output);",
        reads={"input": source},
        writes={"output": layer.operator.output},
        overlaps={source: Overlap()},
        definitions=[routine.definition],
    )
