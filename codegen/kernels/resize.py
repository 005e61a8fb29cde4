"""Resizing of images. Which pixels each output takes is worked out now."""

import numpy as np

from codegen.fixed_point import round_half_away
from codegen.graph import Operator, require
from codegen.kernels.checks import common_type, settle_shape
from codegen.kernels.rearranging import rearrange
from codegen.rendering import render
from codegen.step import Lowered, Step, Target

ONE = 1 << 10  # in the reference's integer positions


def _spans(operator: Operator) -> list[tuple[int, int, int]]:
    """For rows and columns: the output size, and the lengths in input and output that correspond."""
    batches, _, _, channels = operator.input().shape
    settle_shape(operator.output, (batches, *operator.input(1).values.reshape(2).tolist(), channels))
    before, after = operator.input().shape, operator.output.shape
    require(len(before) == len(after) == 4 and before[::3] == after[::3], "it must keep batch and channels")
    corners = operator.options.get("AlignCorners", False)
    return [(m, n - (corners and m > 1), m - (corners and m > 1)) for n, m in zip(before[1:3], after[1:3], strict=True)]


def _centres(operator: Operator, size: int, source_span: int, span: int) -> np.ndarray:
    offset = np.float32(0.5 * operator.options.get("HalfPixelCenters", False))
    return (np.arange(size, dtype=np.float32) + offset) * (np.float32(source_span) / np.float32(span))


def nearest(operator: Operator, target: Target) -> Lowered:
    to_index = round_half_away if operator.options.get("AlignCorners") else np.floor
    rows, columns = (to_index(_centres(operator, *span)).astype(int) for span in _spans(operator))
    return rearrange(operator, [operator.input()], lambda x: x.take(rows, 1, mode="clip").take(columns, 2, mode="clip"))


def bilinear(operator: Operator, target: Target) -> Step:
    source, is_half = operator.input(), operator.options.get("HalfPixelCenters", False)
    is_float = common_type(source, operator.output) == "float32"
    tables = {}
    for name, limit, (size, source_span, span) in zip("yx", source.shape[1:], _spans(operator), strict=False):
        if is_float:
            positions = _centres(operator, size, source_span, span) - np.float32(0.5 * is_half)
        else:
            step = (ONE * source_span + span // 2) // span
            positions = (np.arange(size) * step + is_half * (step // 2 - ONE // 2)) / ONE
        neighbours = np.stack([np.floor(positions), np.ceil(positions)], axis=1).clip(0, limit - 1)
        fractions = positions - neighbours[:, 0]
        tables[f"{name}_neighbours"] = neighbours.astype(np.int32)
        tables[f"{name}_weights"] = fractions.astype(np.float32) if is_float else (fractions * ONE).astype(np.int32)
    body = render("resize_bilinear.c.j2", source=source, result=operator.output)
    return Step(body, {"input": source, **tables}, {"output": operator.output})


KERNELS = {"RESIZE_NEAREST_NEIGHBOR": nearest, "RESIZE_BILINEAR": bilinear}
