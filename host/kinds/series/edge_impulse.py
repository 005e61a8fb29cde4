"""Edge Impulse's data acquisition format, as JSON or CBOR."""

import json
from pathlib import Path

import cbor2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from host.kinds.series.sheet import MAX_VALUE, Column, Sheet
from host.records.errors import InputError

SUFFIXES = (".json", ".cbor")
MAX_FILE_BYTES = 64 << 20  # it is parsed whole


class _Sensor(BaseModel):
    name: str


class _Payload(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    interval_ms: float = Field(gt=0)
    sensors: list[_Sensor] = Field(min_length=1)
    values: list[list[float]] | list[float] = Field(min_length=1)


class _Sample(BaseModel):
    payload: _Payload


def read_sample(path: Path) -> Sheet:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: it is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    parse = json.loads if path.suffix.lower() == ".json" else cbor2.loads
    try:
        payload = _Sample.model_validate(parse(path.read_bytes())).payload
        values = np.array(payload.values).reshape(len(payload.values), len(payload.sensors))
    except (ValueError, RecursionError, cbor2.CBORDecodeError) as error:
        raise InputError(
            f"{path}: it is no Edge Impulse sample, whose payload has interval_ms, sensors, and values for each sensor "
            f"({_cause(error)})"
        ) from error
    if np.abs(values).max() >= MAX_VALUE:
        raise InputError(f"{path}: it holds values beyond {MAX_VALUE:g}")
    seconds = np.arange(len(values)) * payload.interval_ms / 1000
    columns = [Column(name=sensor.name, values=values[:, index]) for index, sensor in enumerate(payload.sensors)]
    return Sheet(path=path, columns=[Column(name="interval_ms", values=seconds, unit="s", is_time=True), *columns])


def _cause(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    steps = [str(step) for step in first["loc"] if not str(step).startswith("list[")]  # pydantic names a union's types
    return f"{'/'.join(steps) or 'the file'}: {first['msg']}"
