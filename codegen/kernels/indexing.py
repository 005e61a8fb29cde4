"""Operators whose indices may be known only at run time. An index out of range takes the nearest valid value."""

import math
from collections.abc import Callable

import numpy as np

from codegen.building import like
from codegen.graph import Operator, require
from codegen.kernels.checks import require_size, settle_shape
from codegen.kernels.loops import Nest, dense_strides
from codegen.memory_plan import Overlap
from codegen.rendering import render
from codegen.step import Expansion, Lowered, Step, Target


def embedding_lookup(operator: Operator, target: Target) -> Expansion:
    indices, table, output = operator.input(0), operator.input(1), operator.output
    if table.dtype == output.dtype:
        return Expansion([Operator("GATHER", [table, indices], [output])])
    rows = like(table, (*indices.shape, *table.shape[1:]))
    return Expansion([Operator("GATHER", [table, indices], [rows]), Operator("DEQUANTIZE", [rows], [output])])


def gather_nd(operator: Operator, target: Target) -> Step:
    source, indices, output = operator.input(0), operator.input(1), operator.output
    require(indices.dtype.kind == "i" and source.dtype == output.dtype, "its tensors have the wrong types")
    depth = indices.shape[-1]
    require(0 < depth <= len(source.shape), "its indices have more axes than its input")
    settle_shape(output, (*indices.shape[:-1], *source.shape[depth:]))
    axes = list(zip(source.shape[:depth], dense_strides(source.shape), strict=False))
    body = render("gather_nd.c.j2", count=indices.size // depth, axes=axes, inner=math.prod(source.shape[depth:]))
    return Step(body, {"input": source, "indices": indices}, {"output": output})


def update_slice(operator: Operator, target: Target) -> Step:
    source, update, starts, output = operator.input(0), operator.input(1), operator.input(2), operator.output
    require(
        starts.dtype.kind == "i" and source.dtype == update.dtype == output.dtype, "its tensors have the wrong types"
    )
    require_size(starts, len(source.shape))
    settle_shape(output, source.shape)
    latest = np.subtract(source.shape, update.shape).tolist()
    require(len(update.shape) == len(source.shape) and min(latest) >= 0, "its update is larger than its input")
    strides = dense_strides(source.shape)
    axes, nest = list(zip(latest, strides, strict=True)), Nest.over(update.shape, strides)
    body = render("update_slice.c.j2", axes=axes, nest=nest, size_bytes=source.size_bytes)
    reads = {"input": source, "update": update, "starts": starts}
    overlaps = {} if source is update else {source: Overlap(exactly=True)}
    return Step(body, dict(reads), {"output": output}, overlaps=overlaps)


KERNELS: dict[str, Callable[[Operator, Target], Lowered]] = {
    "EMBEDDING_LOOKUP": embedding_lookup,
    "GATHER_ND": gather_nd,
    "DYNAMIC_UPDATE_SLICE": update_slice,
}
