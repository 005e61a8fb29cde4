"""Steps that only copy runs of bytes, among them the reading and assigning of variables."""

from collections.abc import Callable, Sequence

from codegen.graph import Operator, require
from codegen.kernels.checks import settle_shape
from codegen.step import Lowered, Move, Step, Target
from codegen.thumb.copying import copy_words

MIN_ROUTINE_BYTES = 128  # below this, saving the registers costs more than using them gains


def copy_step(moves: Sequence[Move], target: Target = Target.PORTABLE) -> Step:
    """A move may overlap its source from below. For the DSP target, every tensor must start on a word."""
    step, lines = Step("", {}, {}, moves=list(moves)), []
    for index, move in enumerate(moves):
        step.reads[f"input{index}"], step.writes[f"output{index}"] = move.source, move.target
        ends = f"(char *)output{index} + {move.target_offset}, (const char *)input{index} + {move.source_offset}"
        is_in_words = move.source_offset % 4 == move.target_offset % 4 == move.size_bytes % 4 == 0
        if target is Target.DSP and is_in_words and move.size_bytes >= MIN_ROUTINE_BYTES:
            routine = copy_words(move.size_bytes // 4)
            step.definitions.append(routine.definition)
            lines.append(f"{routine.name}({ends});")
        else:
            lines.append(f"copy_bytes({ends}, {move.size_bytes});")
    step.body = "\n".join(lines)
    return step


def read_variable(operator: Operator, target: Target) -> Step:
    variable, output = operator.input(), operator.output
    require(variable.dtype == output.dtype, f"it reads a variable of {variable.dtype} as {output.dtype}")
    settle_shape(output, variable.shape)
    return copy_step([Move(variable, output, variable.size_bytes)])


def assign_variable(operator: Operator, target: Target) -> Step:
    variable, value = operator.input(), operator.input(1)
    require(not operator.outputs, "it should have no outputs")
    require((variable.dtype, variable.size) == (value.dtype, value.size), "it changes a variable's type or size")
    return copy_step([Move(value, variable, variable.size_bytes)])


KERNELS: dict[str, Callable[[Operator, Target], Lowered]] = {
    "READ_VARIABLE": read_variable,
    "ASSIGN_VARIABLE": assign_variable,
}
