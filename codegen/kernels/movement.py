"""Operators that only move elements, each as the NumPy function that does the same."""

import math
from collections.abc import Callable

import numpy as np
from tflite import MirrorPadMode

from codegen.graph import Operator, Shape, require
from codegen.kernels.checks import require_room, settle_shape
from codegen.kernels.rearranging import PADDING, rearrange
from codegen.rendering import render
from codegen.step import Alias, Lowered, Step, Target


def _integers(operator: Operator, index: int) -> list[int]:
    require(operator.input(index).dtype.kind == "i" and operator.input(index).size <= 256, "it needs a few integers")
    return operator.input(index).values.ravel().tolist()


def _new_shape(operator: Operator) -> Shape:
    view = np.broadcast_to(0, operator.input().shape)
    if operator.kind == "SQUEEZE":
        return view.squeeze(tuple(operator.options.get("SqueezeDims", ())) or None).shape
    if operator.kind == "EXPAND_DIMS":
        return np.expand_dims(view, tuple(_integers(operator, 1))).shape
    return view.reshape(_integers(operator, 1) if operator.optional_input(1) else operator.options["NewShape"]).shape


def reshape(operator: Operator, target: Target) -> Alias:
    require(operator.input().dtype == operator.output.dtype, "its input and output have different types")
    settle_shape(operator.output, _new_shape(operator) if operator.output.has_free_sizes else operator.input().shape)
    return Alias(operator.input())


def pad(operator: Operator, target: Target) -> Lowered:
    source, widths = operator.input(), np.reshape(_integers(operator, 1), (-1, 2))
    require_room(operator.output, math.prod((widths.sum(axis=1) + source.shape).tolist()))
    if operator.kind == "MIRROR_PAD":
        reflects = operator.options["Mode"] == MirrorPadMode.REFLECT
        return rearrange(operator, [source], lambda x: np.pad(x, widths, "reflect" if reflects else "symmetric"))
    given = operator.optional_input(2)
    padding = given.values if given else operator.output.zero_point
    return rearrange(operator, [source], lambda x: np.pad(x, widths, constant_values=PADDING), padding)


def slice_(operator: Operator, target: Target) -> Lowered:
    spans = zip(_integers(operator, 1), _integers(operator, 2), strict=True)
    index = tuple(slice(start, None if size == -1 else start + size) for start, size in spans)
    return rearrange(operator, [operator.input()], lambda x: x[index])


def strided_slice(operator: Operator, target: Target) -> Lowered:
    def entry(axis: int, start: int, end: int, step: int) -> object:
        def has(mask: str) -> bool:
            return bool(operator.options.get(f"{mask}Mask", 0) >> axis & 1)

        if has("Ellipsis") or has("NewAxis"):
            return ... if has("Ellipsis") else None
        if has("ShrinkAxis"):
            return 0 if has("Begin") else start
        end += start * operator.options.get("Offset", False)
        return slice(None if has("Begin") else start, None if has("End") else end, step)

    bounds = zip(*(_integers(operator, index) for index in (1, 2, 3)), strict=True)
    index = tuple(entry(axis, *bound) for axis, bound in enumerate(bounds))
    return rearrange(operator, [operator.input()], lambda x: x[index])


def join(operator: Operator, target: Target) -> Lowered:
    sources, output = [operator.input(index) for index in range(len(operator.inputs))], operator.output
    require_room(output, sum(source.size for source in sources))
    require(not operator.options.get("FusedActivationFunction"), "its fused activation is not supported")
    units = {(*tensor.scales.tolist(), tensor.zero_point) for tensor in (*sources, output) if tensor.size}
    require(len(units) <= 1, "its inputs and output must be quantised alike")
    combine = np.stack if operator.kind == "PACK" else np.concatenate
    return rearrange(operator, sources, lambda *parts: combine(parts, operator.options.get("Axis", 0)))


def split(operator: Operator, target: Target) -> Lowered:
    if operator.kind == "UNPACK":
        source, axis = operator.input(), operator.options.get("Axis", 0)
        require(source.shape[axis] == len(operator.outputs), "it has the wrong number of outputs")
        return rearrange(operator, [source], lambda x: list(np.moveaxis(x, axis, 0)))
    source, (axis,) = (
        (operator.input(1), _integers(operator, 0))
        if operator.kind == "SPLIT"
        else (operator.input(), _integers(operator, 2))
    )
    cuts = np.cumsum([output.shape[axis] for output in operator.outputs[:-1]], dtype=int)
    return rearrange(operator, [source], lambda x: np.split(x, cuts, axis))


def gather(operator: Operator, target: Target) -> Lowered:
    source, indices, output = operator.input(), operator.input(1), operator.output
    require(indices.dtype.kind == "i" and source.dtype == output.dtype, "its tensors have the wrong types")
    axis = range(len(source.shape))[operator.options.get("Axis", 0)]
    batch_axes = range(len(indices.shape) + 1)[operator.options.get("BatchDims", 0)]
    batches = math.prod(indices.shape[:batch_axes])
    is_batched_alike = batch_axes <= axis and indices.shape[:batch_axes] == source.shape[:batch_axes]
    require(batches == 1 or is_batched_alike, "its indices and its input have different batches")
    settle_shape(output, (*source.shape[:axis], *indices.shape[batch_axes:], *source.shape[axis + 1 :]))
    if indices.data is not None and batches == 1:
        return rearrange(operator, [source], lambda x: np.take(x, indices.values, axis))
    sizes = {"outer": math.prod(source.shape[:axis]), "choices": source.shape[axis], "count": indices.size // batches}
    body = render("gather.c.j2", batches=batches, inner=math.prod(source.shape[axis + 1 :]), **sizes)
    return Step(body, {"input": source, "indices": indices}, {"output": output})


def transpose(operator: Operator, target: Target) -> Lowered:
    return rearrange(operator, [operator.input()], lambda x: x.transpose(_integers(operator, 1)))


def reverse(operator: Operator, target: Target) -> Lowered:
    return rearrange(operator, [operator.input()], lambda x: np.flip(x, tuple(_integers(operator, 1))))


def tile(operator: Operator, target: Target) -> Lowered:
    require_room(operator.output, operator.input().size * math.prod(map(abs, _integers(operator, 1))))
    return rearrange(operator, [operator.input()], lambda x: np.tile(x, _integers(operator, 1)))


def broadcast(operator: Operator, target: Target) -> Lowered:
    source, shape = operator.input(operator.kind == "FILL"), _integers(operator, operator.kind != "FILL")
    settle_shape(operator.output, shape)
    return rearrange(operator, [source], lambda x: np.broadcast_to(x, shape))


def depth_to_space(operator: Operator, target: Target) -> Lowered:
    batches, height, width, _ = operator.input().shape
    block = operator.options["BlockSize"]
    is_inverse = operator.kind == "SPACE_TO_DEPTH"
    sizes = (height // block, width // block) if is_inverse else (height * block, width * block)
    blocked = (height // block, block, width // block, block) if is_inverse else (height, width, block, block)
    return rearrange(
        operator,
        [operator.input()],
        lambda x: x.reshape(batches, *blocked, -1).swapaxes(2, 3).reshape(batches, *sizes, -1),
    )


def space_to_batch(operator: Operator, target: Target) -> Lowered:
    source, blocks = operator.input(), _integers(operator, 1)
    widths = np.pad(np.reshape(_integers(operator, 2), (-1, 2)), ((1, len(source.shape) - len(blocks) - 1), (0, 0)))
    shape = (np.abs(widths).sum(axis=1) + source.shape).tolist()
    require_room(operator.output, math.prod(shape))
    blocked = [n for size, block in zip(shape[1:], blocks, strict=False) for n in (size // block, block)]

    def move(x: np.ndarray) -> np.ndarray:
        padded = np.pad(x, widths, constant_values=PADDING).reshape(shape[0], *blocked, -1)
        spread = np.moveaxis(padded, range(2, len(blocked) + 1, 2), range(len(blocks)))
        return spread.reshape(-1, *blocked[::2], *shape[len(blocks) + 1 :])

    return rearrange(operator, [source], move, operator.output.zero_point)


def batch_to_space(operator: Operator, target: Target) -> Lowered:
    source, blocks, crops = operator.input(), _integers(operator, 1), _integers(operator, 2)
    sizes = [size * block for size, block in zip(source.shape[1:], blocks, strict=False)]
    kept = [slice(start, size - end) for size, start, end in zip(sizes, crops[::2], crops[1::2], strict=True)]

    def move(x: np.ndarray) -> np.ndarray:
        mixed = np.moveaxis(
            x.reshape(*blocks, -1, *source.shape[1:]), range(len(blocks)), range(2, 2 * len(blocks) + 1, 2)
        )
        return mixed.reshape(len(mixed), *sizes, *source.shape[len(blocks) + 1 :])[:, *kept]

    return rearrange(operator, [source], move)


def depth_to_cropped_space(operator: Operator, target: Target) -> Lowered:
    """The second half of a transposed convolution. No file holds this operator."""
    (batches, height, width, _), (_, rows, columns, channels) = operator.input().shape, operator.output.shape
    (block_y, block_x), (top, left) = operator.options["Blocks"], operator.options["Crops"]

    def move(x: np.ndarray) -> np.ndarray:
        image = x.reshape(batches, height, width, block_y, block_x, channels).swapaxes(2, 3)
        return image.reshape(batches, height * block_y, width * block_x, channels)[
            :, top : top + rows, left : left + columns
        ]

    return rearrange(operator, [operator.input()], move)


KERNELS: dict[str, Callable[[Operator, Target], Lowered]] = {
    **dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS"), reshape),
    **dict.fromkeys(("PAD", "PADV2", "MIRROR_PAD"), pad),
    **dict.fromkeys(("CONCATENATION", "PACK"), join),
    **dict.fromkeys(("SPLIT", "SPLIT_V", "UNPACK"), split),
    **dict.fromkeys(("BROADCAST_TO", "FILL"), broadcast),
    **dict.fromkeys(("DEPTH_TO_SPACE", "SPACE_TO_DEPTH"), depth_to_space),
    "SLICE": slice_,
    "STRIDED_SLICE": strided_slice,
    "GATHER": gather,
    "TRANSPOSE": transpose,
    "REVERSE_V2": reverse,
    "TILE": tile,
    "SPACE_TO_BATCH_ND": space_to_batch,
    "BATCH_TO_SPACE_ND": batch_to_space,
    "DEPTH_TO_CROPPED_SPACE": depth_to_cropped_space,
}
