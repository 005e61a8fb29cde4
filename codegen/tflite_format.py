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
_TABLES_BY_SPELLING = {table.upper(): table for table in OPTIONS_TABLES.values()}
TYPE_NAMES = enum_names(tflite.TensorType)
# The operators that each table of options is for. Most tables are named after their operator.
OPTION_OWNERS = {
    table: (kind,)
    for kind in OPERATOR_NAMES.values()
    if (table := _TABLES_BY_SPELLING.get(f"{kind.replace('_', '')}OPTIONS"))
} | {
    "Pool2DOptions": ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"),
    "L2NormOptions": ("L2_NORMALIZATION",),
    "ReducerOptions": ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL"),
}
DTYPES = {
    code: np.dtype(name.lower())
    for code, name in TYPE_NAMES.items()
    if name.lower() in np.sctypeDict and name not in ("STRING", "BFLOAT16", "INT4")
}
