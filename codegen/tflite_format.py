"""What the reader and the writer both know about .tflite files."""

import numpy as np
import tflite

FILE_IDENTIFIER = b"TFL3"
SCHEMA_VERSION = 3
SUBGRAPH_OPTIONS = {
    "CALL_ONCE": ("InitSubgraphIndex",),
    "IF": ("ThenSubgraphIndex", "ElseSubgraphIndex"),
    "WHILE": ("CondSubgraphIndex", "BodySubgraphIndex"),
}


def enum_names(enum: type) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if not name.startswith("_")}


OPERATOR_NAMES = enum_names(tflite.BuiltinOperator)
OPTIONS_TABLES = enum_names(tflite.BuiltinOptions)
TYPE_NAMES = enum_names(tflite.TensorType)
DTYPES = {
    code: np.dtype(name.lower())
    for code, name in TYPE_NAMES.items()
    if name.lower() in np.sctypeDict and name not in ("STRING", "BFLOAT16", "INT4")
}
