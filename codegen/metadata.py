"""What evoboard stores in a .tflite file beside the graph: what its input is, and what its output means."""

from pydantic import BaseModel, ConfigDict, Field

METADATA_NAME = "evoboard"
METADATA_VERSION = 2
MAX_SAMPLE_RATE_HZ = 1_000_000


class Listening(BaseModel):
    """How a detector's scores become events. `csrc/listen.h` has the rule."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    threshold: int = Field(ge=-1000, le=1000)  # an int8 code of the output; above 127 nothing is reported
    lock_out_steps: int = Field(ge=1, le=1_000_000)
    late_s: float = Field(gt=0, le=3600)  # how long after an event's end a report still counts
    false_alarms_per_hour: float = Field(gt=0)  # what the threshold was chosen for


class Seen(BaseModel):
    """Hashes of the recordings that trained or chose a model. `host/data/seen.py` has their use."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    places: bytes
    contents: bytes
    all_digest: str
    test_digest: str
    has_no_test: bool = False  # as with cross-validation


class Reading(BaseModel):
    """The options with which its data was read."""

    model_config = ConfigDict(frozen=True)

    label: str | None = None
    target: str | None = None
    group_pattern: str | None = None


class Metadata(BaseModel):
    """All is empty for a model from elsewhere."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    version: int = METADATA_VERSION
    task: str = "classify"  # version 1 had no other
    labels: list[str] | None = None
    sample_rate: int | None = Field(default=None, gt=0, le=MAX_SAMPLE_RATE_HZ)
    row_rate_hz: float | None = Field(default=None, gt=0)  # of sensor rows, where their time stamps gave it
    data_kind: str | None = None
    columns: list[str] | None = None
    pixel_range: tuple[int, int] | None = None  # the values of 16-bit images that become 0 and 255
    data_fingerprint: str | None = None  # of the recordings that it was searched on
    seen: Seen | None = None
    reading: Reading | None = None
    genome: str | None = None  # as JSON
    listening: Listening | None = None

    @property
    def has_earlier_split(self) -> bool:
        """Then nothing says which recordings it was trained on."""
        return bool(self.data_fingerprint) and self.seen is None

    @property
    def rate_hz(self) -> float | None:
        """At which the model's samples or rows must come."""
        rate_hz = self.sample_rate or self.row_rate_hz
        return int(rate_hz) if rate_hz and rate_hz == int(rate_hz) else rate_hz
