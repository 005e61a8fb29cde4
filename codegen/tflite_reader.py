"""Reads a .tflite file into a Graph, trusting nothing in it."""

import math
import struct
from pathlib import Path
from typing import Any

import numpy as np
import tflite

from codegen import tflite_format as layout
from codegen.graph import MAX_TENSOR_BYTES, Graph, ModelError, Operator, Tensor, require
from codegen.metadata import METADATA_NAME, METADATA_VERSION, Metadata

MAX_FILE_BYTES = 64 << 20
MAX_OPERATORS = 2048
MAX_TENSORS = 8192
MAX_OPERANDS = 256
MAX_RANK = 8
MAX_CALL_DEPTH = 8
MAX_NAME_CHARACTERS = 200
BUILTIN_CODE_SLOT = 10  # of the fourth field, in the table of an OperatorCode
EXTERNAL_BUFFER_SLOT = 24  # of the eleventh, in that of a Tensor
FROM_KERAS = (
    "Convert it with `tf.lite.TFLiteConverter.from_keras_model(keras.saving.load_model(PATH)).convert()`. "
    "For int8, first set the converter's `optimizations` and `representative_dataset`"
)
CONVERSIONS = {
    **dict.fromkeys((".keras", ".h5", ".hdf5"), FROM_KERAS),
    ".onnx": "Convert it with the onnx2tf package: `onnx2tf -i PATH`, and add `-oiqt` for int8",
}


def read_model_file(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    require(len(content) <= MAX_FILE_BYTES, f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    if content[4:8] != layout.FILE_IDENTIFIER and path.suffix.lower() in CONVERSIONS:
        raise ModelError(f"evoboard takes .tflite files. {CONVERSIONS[path.suffix.lower()]}")
    return content


def parse_graph(content: bytes) -> Graph:
    require(content[4:8] == layout.FILE_IDENTIFIER, "not a .tflite file: the TFL3 identifier is missing")
    try:
        return _graph(tflite.Model.GetRootAs(content))
    except (struct.error, LookupError, ValueError, TypeError, AttributeError, OverflowError) as error:
        raise ModelError("the file is damaged or cut short: its tables point outside it") from error


def _vector(table: Any, name: str, limit: int, dtype: type = np.int64) -> np.ndarray:
    length = getattr(table, f"{name}Length")()
    require(length <= limit, f"the file is damaged or too large: {length} {name.lower()}, limit {limit}")
    return getattr(table, f"{name}AsNumpy")().astype(dtype, copy=False) if length else np.zeros(0, dtype)


def _text(raw: bytes | None) -> str:
    text = (raw or b"")[:MAX_NAME_CHARACTERS].decode(errors="replace")
    return "".join(filter(str.isprintable, text))


def _buffer(model: Any, index: int) -> np.ndarray:
    require(index < model.BuffersLength(), "the file is damaged: a buffer is missing")
    buffer = model.Buffers(index)
    if _is_outside(model, index):
        return np.frombuffer(model._tab.Bytes, np.uint8, buffer.Size(), buffer.Offset())
    return _vector(buffer, "Data", MAX_FILE_BYTES, np.uint8)


def _is_outside(model: Any, index: int) -> bool:
    """Converters for large models put the data after the tables. An offset of 0 or 1 means that there is none."""
    return model.Buffers(index).Offset() > 1


def _number(table: Any, slot: int) -> int:
    """A 32-bit field that the `tflite` package lacks, or may skip."""
    place = table._tab.Offset(slot)
    return struct.unpack_from("<i", table._tab.Bytes, table._tab.Pos + place)[0] if place else 0


class _Subgraphs:
    """Each call gets a graph of its own. The limits hold for all of them together."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.tensor_count = self.operator_count = 0

    def read(self, index: int, depth: int = 0) -> Graph:
        require(0 <= index < self.model.SubgraphsLength(), "the file is damaged: a subgraph is missing")
        require(depth <= MAX_CALL_DEPTH, f"its subgraphs call each other more than {MAX_CALL_DEPTH} deep")
        model, table = self.model, self.model.Subgraphs(index)
        self.tensor_count += table.TensorsLength()
        self.operator_count += table.OperatorsLength()
        require(self.tensor_count <= MAX_TENSORS, f"more than the limit of {MAX_TENSORS} tensors")
        require(self.operator_count <= MAX_OPERATORS, f"more than the limit of {MAX_OPERATORS} operators")
        tensors = {i: _tensor(model, table.Tensors(i)) for i in range(table.TensorsLength())}
        operators = [_operator(model, table.Operators(i), tensors) for i in range(table.OperatorsLength())]
        for operator in operators:
            for option in layout.SUBGRAPH_OPTIONS.get(operator.kind, ()):
                operator.subgraphs[option] = self.read(operator.options.pop(option), depth + 1)
        return Graph(
            inputs=[tensors[i] for i in _vector(table, "Inputs", MAX_OPERANDS)],
            outputs=[tensors[i] for i in _vector(table, "Outputs", MAX_OPERANDS)],
            operators=operators,
        )


def _graph(model: Any) -> Graph:
    require(
        model.Version() == layout.SCHEMA_VERSION, f"its format has the version {model.Version()}, and only 3 is read"
    )
    require(model.SubgraphsLength(), "the file is damaged: it holds no graph")
    graph = _Subgraphs(model).read(0)
    require(graph.inputs and graph.outputs, "the file is damaged: the model lacks inputs or outputs")
    _require_fixed_inputs(model.Subgraphs(0))
    _name_after_signature(model, graph)
    for index in range(min(model.MetadataLength(), MAX_OPERANDS)):
        entry = model.Metadata(index)
        if _text(entry.Name()) == METADATA_NAME:
            graph.metadata = _metadata(_buffer(model, entry.Buffer()).tobytes())
    return graph


def _require_fixed_inputs(subgraph: Any) -> None:
    """A free batch is one example. For any other free size the file holds 1, which is hardly what is meant."""
    for index in _vector(subgraph, "Inputs", MAX_OPERANDS):
        table = subgraph.Tensors(index)
        shape, signature = (_vector(table, name, MAX_RANK).tolist() for name in ("Shape", "ShapeSignature"))
        for axis, sizes in enumerate(zip(shape, signature, strict=False)):
            require(
                axis == 0 or sizes != (1, -1),
                f"the input '{_text(table.Name())}' has the shape {signature}, which leaves axis {axis} free. "
                "Convert the model again with the size that it will have, as in `keras.Input(shape=...)` without None",
            )


def _name_after_signature(model: Any, graph: Graph) -> None:
    """Those are the names that the model's author chose. The tensors' own are the converter's."""
    signatures = (model.SignatureDefs(index) for index in range(min(model.SignatureDefsLength(), MAX_OPERANDS)))
    signature = next((signature for signature in signatures if signature.SubgraphIndex() == 0), None)
    if signature is None:
        return
    for role, tensors in (("Inputs", graph.inputs), ("Outputs", graph.outputs)):
        by_index = dict(zip(_vector(model.Subgraphs(0), role, MAX_OPERANDS).tolist(), tensors, strict=True))
        for position in range(min(getattr(signature, f"{role}Length")(), MAX_OPERANDS)):
            entry = getattr(signature, role)(position)
            if entry.TensorIndex() in by_index:
                by_index[entry.TensorIndex()].name = _text(entry.Name())


def _metadata(content: bytes) -> Metadata:
    try:
        metadata = Metadata.model_validate_json(content)
    except ValueError as error:
        raise ModelError("the file is damaged, or from a newer evoboard: its metadata cannot be read") from error
    require(metadata.version <= METADATA_VERSION, "the model was made by a newer evoboard; upgrade")
    return metadata


def _tensor(model: Any, table: Any) -> Tensor:
    name = _text(table.Name())
    require(table.Type() in layout.TYPE_NAMES, f"tensor '{name}' has an unknown type")
    require(table.Sparsity() is None, f"tensor '{name}' is sparse, which is not supported")
    require(not _number(table, EXTERNAL_BUFFER_SLOT), f"tensor '{name}' is in another file, which is not supported")
    dtype = layout.DTYPES.get(table.Type(), np.dtype(np.uint8))
    shape = tuple(_vector(table, "Shape", MAX_RANK).tolist())
    require(min(shape, default=0) >= 0, f"tensor '{name}' has a negative dimension")
    require(
        math.prod(max(n, 1) for n in shape) * dtype.itemsize <= MAX_TENSOR_BYTES,
        f"tensor '{name}' is larger than the limit of {MAX_TENSOR_BYTES >> 20} MB",
    )
    tensor = Tensor(shape, dtype, name=name, is_variable=table.IsVariable())
    content = np.zeros(0, np.uint8)
    if table.Buffer():  # the first buffer stands for none, whatever it holds
        content, tensor.was_outside = _buffer(model, table.Buffer()), _is_outside(model, table.Buffer())
    if table.Type() == tflite.TensorType.INT4 and len(content):
        require(len(content) == (tensor.size + 1) // 2, f"the file is damaged: tensor '{name}' has the wrong size")
        tensor.dtype = dtype = np.dtype(np.int8)
        tensor.was_int4, content = True, _unpacked_int4(content)[: tensor.size]
    elif table.Type() not in layout.DTYPES:
        tensor.foreign_type, tensor.data = layout.TYPE_NAMES[table.Type()].lower(), content if len(content) else None
        return tensor
    if (len(content) or not tensor.size) and not tensor.is_variable:
        require(len(content) == tensor.size_bytes, f"the file is damaged: tensor '{name}' has the wrong size")
        tensor.data = content.view(dtype).reshape(shape)
    tensor.has_free_sizes = tensor.data is None and -1 in _vector(table, "ShapeSignature", MAX_RANK)
    quantisation = table.Quantization()
    if quantisation is not None and dtype.kind in "iu":
        # With details, the schema says to ignore the scales.
        require(not quantisation.DetailsType(), f"tensor '{name}' has a custom or blockwise quantisation")
        channels = max((1, *shape))
        tensor.scales = _vector(quantisation, "Scale", channels, np.float32)
        tensor.zero_points = _vector(quantisation, "ZeroPoint", channels)
        tensor.quantised_axis = quantisation.QuantizedDimension()
        span = np.iinfo(dtype)
        require(
            np.all(np.isfinite(tensor.scales) & (tensor.scales >= 0))
            and (len(tensor.scales) > 1 or len(set(tensor.zero_points)) <= 1)
            and np.all((span.min <= tensor.zero_points) & (tensor.zero_points <= span.max)),
            f"the file is damaged: tensor '{name}' has an impossible scale or zero point",
        )
    return tensor


def _unpacked_int4(content: np.ndarray) -> np.ndarray:
    """The low half of each byte comes first."""
    return np.stack([content << 4, content], axis=1).view(np.int8).ravel() >> 4


def _builtin_code(code: Any) -> int:
    """The larger of the two fields, as in TensorFlow."""
    return max(_number(code, BUILTIN_CODE_SLOT), code.DeprecatedBuiltinCode())


def _custom_kind(code: Any) -> str:
    """A custom operator is never the built-in one of that name."""
    name = _text(code.CustomCode())
    return f"custom {name}" if name in layout.OPERATOR_NAMES.values() else name


def _operator(model: Any, table: Any, tensors: dict[int, Tensor]) -> Operator:
    require(table.OpcodeIndex() < model.OperatorCodesLength(), "the file is damaged: unknown operator code")
    code = model.OperatorCodes(table.OpcodeIndex())
    number = _builtin_code(code)
    kind = layout.OPERATOR_NAMES.get(number, f"BUILTIN_{number}")
    operator = Operator(
        kind=_custom_kind(code) if kind == "CUSTOM" else kind,
        inputs=[None if i == -1 else tensors[i] for i in _vector(table, "Inputs", MAX_OPERANDS)],
        outputs=[tensors[i] for i in _vector(table, "Outputs", MAX_OPERANDS)],
        intermediates=[tensors[i] for i in _vector(table, "Intermediates", MAX_OPERANDS)],
    )
    stored = table.BuiltinOptions()
    if stored is not None and table.BuiltinOptionsType():
        operator.options_table = layout.OPTIONS_TABLES.get(table.BuiltinOptionsType(), "")
    if operator.options_table in layout.OPTION_OWNERS and kind not in layout.OPTION_OWNERS[operator.options_table]:
        operator.options_table = ""  # TensorFlow Lite takes no notice of another operator's options
    if operator.options_table:
        options = getattr(tflite, operator.options_table)()
        options.Init(stored.Bytes, stored.Pos)
        operator.options = _options(options)
    return operator


def _options(table: Any) -> dict[str, Any]:
    """Every field of an options table. The schema's builder has one `Add` function for each."""
    prefix = f"{type(table).__name__}Add"
    fields = [name.removeprefix(prefix) for name in vars(tflite) if name.startswith(prefix)]
    return {
        name: _vector(table, name, MAX_OPERANDS).tolist()
        if hasattr(table, f"{name}AsNumpy")
        else getattr(table, name)()
        for name in fields
    }
