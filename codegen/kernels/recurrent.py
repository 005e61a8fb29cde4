"""The LSTM over a sequence, without peepholes, projection or layer normalisation."""

import math

import numpy as np
from tflite import ActivationFunctionType

from codegen.fixed_point import quantise_multiplier
from codegen.graph import Operator, Tensor, UnsupportedError, require
from codegen.kernels.checks import common_type, require_shape, require_size
from codegen.kernels.tables import sigmoid_int16
from codegen.memory_plan import align
from codegen.rendering import render
from codegen.step import Step, Target

# Each is four inputs: the input, forget, cell and output gates.
INPUT_WEIGHTS, RECURRENT_WEIGHTS, BIASES = 1, 5, 12
HIDDEN, CELL = 18, 19
VARIANT_INPUTS = (9, 10, 11, 16, 17, 20, 21, 22, 23)
GATE_SCALE, ACTIVATED_SCALE = 2.0**-12, 2.0**-15


def lstm(operator: Operator, target: Target) -> Step:
    is_plain = operator.optional_input(INPUT_WEIGHTS) and not any(map(operator.optional_input, VARIANT_INPUTS))
    if not is_plain or operator.options["FusedActivationFunction"] != ActivationFunctionType.TANH:
        raise UnsupportedError("only the plain LSTM with four gates and tanh is supported")
    source, hidden, cell, output = operator.input(), operator.input(HIDDEN), operator.input(CELL), operator.output
    is_float = common_type(source, hidden, output) == "float32"
    common_type(cell, allowed=("float32" if is_float else "int16",))
    require(hidden.is_variable and cell.is_variable and hidden is not cell, "its state must be in variable tensors")
    require(len(source.shape) == 3, "its input must be 3D")
    units, is_time_major = output.shape[-1], operator.options["TimeMajor"]
    steps, batches = source.shape[:2] if is_time_major else source.shape[1::-1]
    require_shape(output, (*source.shape[:2], units))
    for state in (hidden, cell):
        require_size(state, batches * units)

    biases = [operator.input(BIASES + gate) for gate in range(4)]
    common_type(*biases, allowed=({"float32": "float32", "int8": "int32", "int16": "int64"}[source.dtype.name],))
    reads: dict[str, Tensor | np.ndarray] = {"input": source}
    rescalings, depths = {}, {}
    for name, first, vector in (("input", INPUT_WEIGHTS, source), ("recurrent", RECURRENT_WEIGHTS, hidden)):
        gates = [operator.input(first + gate) for gate in range(4)]
        common_type(*gates, allowed=("float32" if is_float else "int8",))
        depth = depths[name] = source.shape[2] if vector is source else units
        weights = np.stack([gate.values.reshape(units, depth) for gate in gates], axis=1)
        bias = np.stack([b.values.reshape(units) for b in biases], axis=1) * (vector is source)
        reads[f"{name}_weights"] = np.pad(weights, ((0, 0), (0, 0), (0, 0 if is_float else align(depth) - depth)))
        reads[f"{name}_bias"] = (bias - vector.zero_point * weights.sum(axis=2)).astype(bias.dtype)
        if not is_float:
            factors = [vector.scale * gate.scale / GATE_SCALE for gate in gates]
            rescalings[name] = [quantise_multiplier(factor) for factor in factors]
    clip = operator.options["CellClip"]
    values = {"clip": clip if clip > 0 else math.inf}
    if not is_float:
        reads["sigmoid"] = sigmoid_int16()
        values = {
            "clip": int(min(clip / cell.scale, 32767)) if clip > 0 else 32768,
            "cell_power": 12 + round(math.log2(cell.scale)),
            "new_cell": quantise_multiplier(ACTIVATED_SCALE**2 / cell.scale),
            "new_hidden": quantise_multiplier(ACTIVATED_SCALE**2 / hidden.scale),
        }
        require(abs(values["cell_power"]) < 12, "the scale of its cell state is out of range")
    sizes = {"steps": steps, "batches": batches, "units": units, "depths": depths, "is_time_major": is_time_major}
    body = render("lstm.c.j2", hidden=hidden, rescalings=rescalings, **sizes, **values)
    definitions = [render("lstm_gates.c.j2", dtype=source.dtype, is_dsp=target is Target.DSP)]
    return Step(body, reads, {"output": output, "hidden": hidden, "cell": cell}, definitions=definitions)


KERNELS = {"UNIDIRECTIONAL_SEQUENCE_LSTM": lstm}
