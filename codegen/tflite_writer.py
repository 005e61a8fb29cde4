"""Writes a Graph as a .tflite file."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
import tflite

from codegen import tflite_format as layout
from codegen.graph import Graph, Operator, Tensor
from codegen.metadata import METADATA_NAME

BUFFER_ALIGNMENT_BYTES = 16
LARGEST_ONE_BYTE_CODE = 127
FIRST_VERSIONS = {"BROADCAST_TO": 2}  # for all other operators it is 1
TYPE_CODES = {dtype: code for code, dtype in layout.DTYPES.items()}


class _Builder(flatbuffers.Builder):
    def table(self, table_name: str, **fields: Any) -> int:
        getattr(tflite, f"{table_name}Start")(self)
        for name, value in fields.items():
            getattr(tflite, f"{table_name}Add{name}")(self, value)
        return getattr(tflite, f"{table_name}End")(self)

    def tables(self, offsets: Sequence[int]) -> int:
        self.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.PrependUOffsetTRelative(offset)
        return self.EndVector()

    def numbers(self, values: Any, dtype: type = np.int32) -> int:
        return self.CreateNumpyVector(np.asarray(values, dtype))

    def option(self, value: Any) -> Any:
        if isinstance(value, bytes):
            return self.CreateString(value)
        return self.numbers(value) if isinstance(value, list) else value

    def buffer(self, content: bytes) -> int:
        self.Prep(BUFFER_ALIGNMENT_BYTES, len(content))
        return self.table("Buffer", Data=self.CreateByteVector(content))


def serialise_graph(graph: Graph) -> bytes:
    builder = _Builder()
    kinds = list(dict.fromkeys(operator.kind for operator in graph.all_operators))
    buffers = [builder.table("Buffer")]  # the format reserves buffer 0 for "no data"
    graphs = [graph, *(called for operator in graph.all_operators for called in operator.subgraphs.values())]
    numbers = {id(member): number for number, member in enumerate(graphs)}
    subgraphs = [_subgraph(builder, member, kinds, buffers, numbers) for member in graphs]
    buffers.append(builder.buffer(graph.metadata.model_dump_json(exclude_none=True).encode()))
    entry = builder.table("Metadata", Name=builder.CreateString(METADATA_NAME), Buffer=len(buffers) - 1)
    model = builder.table(
        "Model",
        Version=layout.SCHEMA_VERSION,
        OperatorCodes=builder.tables([_operator_code(builder, kind) for kind in kinds]),
        Subgraphs=builder.tables(subgraphs),
        Buffers=builder.tables(buffers),
        Metadata=builder.tables([entry]),
    )
    builder.Finish(model, layout.FILE_IDENTIFIER)
    return bytes(builder.Output())


def _subgraph(builder: _Builder, graph: Graph, kinds: list[str], buffers: list[int], numbers: dict[int, int]) -> int:
    used = [t for op in graph.operators for t in (*op.inputs, *op.outputs, *op.intermediates) if t is not None]
    indices = {tensor: index for index, tensor in enumerate(dict.fromkeys([*graph.inputs, *used, *graph.outputs]))}
    operators = [_operator(builder, op, kinds.index(op.kind), indices, numbers) for op in graph.operators]
    return builder.table(
        "SubGraph",
        Tensors=builder.tables([_tensor(builder, tensor, buffers) for tensor in indices]),
        Inputs=builder.numbers([indices[tensor] for tensor in graph.inputs]),
        Outputs=builder.numbers([indices[tensor] for tensor in graph.outputs]),
        Operators=builder.tables(operators),
    )


def _tensor(builder: _Builder, tensor: Tensor, buffers: list[int]) -> int:
    fields = {"Shape": builder.numbers(tensor.shape), "Name": builder.CreateString(tensor.name)}
    if tensor.data is not None:
        fields["Buffer"] = len(buffers)
        buffers.append(builder.buffer(tensor.data.astype(tensor.dtype).tobytes()))
    if len(tensor.scales):
        fields["Quantization"] = builder.table(
            "QuantizationParameters",
            Scale=builder.numbers(tensor.scales, np.float32),
            ZeroPoint=builder.numbers(tensor.zero_points, np.int64),
            QuantizedDimension=tensor.quantised_axis,
        )
    code = getattr(tflite.TensorType, tensor.foreign_type.upper()) if tensor.foreign_type else TYPE_CODES[tensor.dtype]
    return builder.table("Tensor", Type=code, IsVariable=tensor.is_variable, **fields)


def _operator(
    builder: _Builder, operator: Operator, code_index: int, indices: dict[Tensor, int], numbers: dict[int, int]
) -> int:
    fields = {
        "Inputs": builder.numbers([-1 if tensor is None else indices[tensor] for tensor in operator.inputs]),
        "Outputs": builder.numbers([indices[tensor] for tensor in operator.outputs]),
    }
    if operator.intermediates:
        fields["Intermediates"] = builder.numbers([indices[tensor] for tensor in operator.intermediates])
    if operator.options_table:
        options = {name: builder.option(value) for name, value in operator.options.items() if value is not None}
        options |= {name: numbers[id(graph)] for name, graph in operator.subgraphs.items()}
        fields["BuiltinOptions"] = builder.table(operator.options_table, **options)
        fields["BuiltinOptionsType"] = getattr(tflite.BuiltinOptions, operator.options_table)
    return builder.table("Operator", OpcodeIndex=code_index, **fields)


def _operator_code(builder: _Builder, kind: str) -> int:
    code = getattr(tflite.BuiltinOperator, kind, tflite.BuiltinOperator.CUSTOM)
    custom = {"CustomCode": builder.CreateString(kind)} if code == tflite.BuiltinOperator.CUSTOM else {}
    codes = {"BuiltinCode": code, "DeprecatedBuiltinCode": min(code, LARGEST_ONE_BYTE_CODE)}
    return builder.table("OperatorCode", Version=FIRST_VERSIONS.get(kind, 1), **codes, **custom)
