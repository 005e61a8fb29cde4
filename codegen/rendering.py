"""The Jinja environment that writes C."""

import math
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from codegen.graph import ModelError

C_SOURCES = Path(__file__).with_name("csrc")
C_TYPES = {"float32": "float", "bool": "uint8_t"} | {
    name: f"{name}_t" for name in ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64")
}


def c_type(dtype: np.dtype) -> str:
    if dtype.name not in C_TYPES:
        raise ModelError(f"{dtype.name} tensors are not supported")
    return C_TYPES[dtype.name]


def c_number(value: Any) -> str:
    if not isinstance(value, float | np.floating):
        return str(int(value))
    if math.isnan(value):
        return '__builtin_nanf("")'
    if math.isinf(value):
        return "-__builtin_inff()" if value < 0 else "__builtin_inff()"
    return f"{float(np.float32(value))!r}f"


def c_string(text: str) -> str:
    """A literal in which no character of `text` can act as code, a trigraph or an escape."""
    raw = text.encode(errors="replace")
    return '"' + "".join(chr(b) if bytes([b]).isalnum() or b in b" _-." else f"\\{b:03o}" for b in raw) + '"'


def c_words(content: bytes) -> str:
    words = [f"0x{word:08x}," for word in np.frombuffer(content + bytes(-len(content) % 4), "<u4").tolist()]
    return "\n".join("    " + " ".join(words[start : start + 8]) for start in range(0, len(words), 8))


_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader([Path(__file__).with_name("templates"), C_SOURCES]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_environment.filters.update(c_type=c_type, c_number=c_number, c_string=c_string, c_words=c_words, python=ascii)


def render(template: str, **values: Any) -> str:
    return _environment.get_template(template).render(values)


def template_names() -> list[str]:
    return _environment.list_templates()
