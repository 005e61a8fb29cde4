"""A wake-word detector beside microWakeWord, on one long stream of sound that its search held back.

python -m benchmarks.listening REFERENCE MODEL.tflite DATA

The stream follows Picovoice's benchmark: takes of the word stand between stretches of speech, all 10 dB above
ambient noise, with peaks from -24 to -4 dB. It is mixed here, without the code that varies training sound. Each
detector runs at the threshold that it ships with. Ours runs as an export, and the referee counts its cycles.
The peer needs `pip install pymicro-wakeword`.
"""

import ctypes
import json
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import evoboard
from codegen.tflite_reader import parse_graph
from codegen.toolchain import LIBRARY_SUFFIX, build_host_library
from host.data.options import DataOptions
from host.kinds.audio.reading import FULL_SCALE, to_int16
from host.tasks.detect.streams import Event, Streams
from host.tasks.intervals import poisson_interval
from host.tasks.loading import list_material

RATE_HZ, BLOCK = 16_000, 160
SENTENCE_S, LEAST_SPEECH_S = (4, 15), 20  # a shorter recording is a take of another word
SIGNAL_TO_NOISE_DB, PEAK_DB, LEVEL_SAMPLES = 10, (-24, -4), 2048
LATE_S, PEER_LOCK_OUT_S = 0.5, 1.0
PEER_MODELS = {"alexa": "alexa"}  # its others are for other phrases
COUNTED_S = 12
PROGRAM = f"""#include "model.h"
static int16_t block[{BLOCK}] __attribute__((aligned(4)));
int listen_to_block(int sample) {{ (void)sample; return model_listen(block, {BLOCK}); }}
void *block_address(void) {{ return block; }}
"""


@dataclass(frozen=True, kw_only=True)
class Take:
    start_s: float
    word_end_s: float
    end_s: float


def _level(sound: np.ndarray) -> float:
    padded = np.pad(sound, (0, -len(sound) % LEVEL_SAMPLES))
    return float(np.sqrt((padded.reshape(-1, LEVEL_SAMPLES) ** 2).mean(axis=1).max())) + 1e-3


def _ambience(streams: Streams, part: str, count: int, random: np.random.Generator) -> np.ndarray:
    """Steady noise, with a recording of everyday sounds or music in it half of the time."""
    slope = np.maximum(np.fft.rfftfreq(1 << 18, 1 / RATE_HZ), 50) ** -random.uniform(0.3, 1)
    steady = np.resize(np.fft.irfft(np.fft.rfft(random.normal(size=1 << 18)) * slope), count)
    recorded = streams.others(part, is_noise=True)
    if not recorded or random.random() < 0.5:
        return steady
    noise = streams.read(recorded[random.integers(len(recorded))])
    stretch = np.resize(noise[random.integers(len(noise)) :], count).astype(float)
    return stretch / _level(stretch) + 0.3 * steady / _level(steady)


def mix_stream(streams: Streams, part: str, passes: int, repeats: int) -> tuple[np.ndarray, list[Take]]:
    """The speech comes `passes` times and each take `repeats` times, always in other noise."""
    random = np.random.default_rng(0)
    items: list[Event | tuple[int, int]] = [*streams.events(part) * repeats]
    for start, end in streams.others(part, is_noise=False) * passes:
        is_speech = end - start > LEAST_SPEECH_S * RATE_HZ
        while start < end:
            stop = min(end, start + round(random.uniform(*SENTENCE_S) * RATE_HZ)) if is_speech else end
            items.append((start, stop))
            start = stop
    sounds, takes, position = [], [], 0
    for index in random.permutation(len(items)):
        item = items[index]
        sound = streams.read(item.take if isinstance(item, Event) else item).astype(float)
        sound -= sound.mean()
        noise = _ambience(streams, part, len(sound), random)
        sound += noise * _level(sound) / _level(noise) * 10 ** (-SIGNAL_TO_NOISE_DB / 20)
        sounds.append(to_int16(sound * FULL_SCALE * 10 ** (random.uniform(*PEAK_DB) / 20) / np.abs(sound).max()))
        if isinstance(item, Event):
            word_end, end = position + item.span[1] - item.take[0], position + len(sound)
            takes.append(Take(start_s=position / RATE_HZ, word_end_s=word_end / RATE_HZ, end_s=end / RATE_HZ))
        position += len(sound)
    return np.concatenate(sounds), takes


def export_reports(export: Path, sound: np.ndarray) -> Iterator[float]:
    source = "".join(f'#include "{path.as_posix()}"\n' for path in export.glob("model*.c"))
    build_host_library(source, export / f"model{LIBRARY_SUFFIX}", cpu="native")
    library = ctypes.CDLL(str(export / f"model{LIBRARY_SUFFIX}"))
    library.model_listen.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    library.model_init()
    address = sound.ctypes.data
    for start in range(0, len(sound) - BLOCK, BLOCK):
        if library.model_listen(address + 2 * start, BLOCK) >= 0:
            yield (start + BLOCK) / RATE_HZ


def peer_reports(name: str, sound: np.ndarray) -> Iterator[float]:
    from pymicro_wakeword import MicroWakeWord, MicroWakeWordFeatures, Model

    peer, front_end = MicroWakeWord.from_builtin(Model(name)), MicroWakeWordFeatures()
    last_high_s = -PEER_LOCK_OUT_S
    for start in range(0, len(sound) - BLOCK, BLOCK):
        time_s = (start + BLOCK) / RATE_HZ
        for features in front_end.process_streaming(sound[start : start + BLOCK].tobytes()):
            if peer.process_streaming(features):
                if time_s - last_high_s > PEER_LOCK_OUT_S:
                    yield time_s
                last_high_s = time_s


def judge(reports_s: list[float], takes: list[Take], hours: float) -> dict[str, Any]:
    delays_s, false_alarms_s = [], set(reports_s)
    for take in takes:
        if hits_s := [time_s for time_s in reports_s if take.start_s <= time_s <= take.end_s + LATE_S]:
            delays_s.append(hits_s[0] - take.word_end_s)
            false_alarms_s.discard(hits_s[0])
    return {
        "missed": len(takes) - len(delays_s),
        "missed_share": round(1 - len(delays_s) / len(takes), 4),
        "false_alarms": len(false_alarms_s),
        "false_alarms_per_hour": round(len(false_alarms_s) / hours, 2),
        "false_alarm_interval": [round(count / hours, 2) for count in poisson_interval(len(false_alarms_s))],
        "delay_ms": round(1000 * median(delays_s)) if delays_s else None,
    }


def referee_costs(reference: Path, export: Path, sound: np.ndarray) -> dict[str, int]:
    """GCC's build, fed in blocks of 10 ms. The RAM has the stack, and not the program's own block."""
    sys.path.insert(0, str(reference / "referee"))
    import m4cycles

    (export / "program.c").write_text(PROGRAM, encoding="utf-8")
    m4cycles.GCC += ["-Wl,-u,listen_to_block,-u,block_address"]
    machine = m4cycles.boot(export)
    stack = machine.stack_top - m4cycles.STACK_BYTES
    machine.cpu.mem_write(stack, m4cycles.PAINT * m4cycles.STACK_BYTES)
    machine.call("model_init")
    block, cycles = machine.call("block_address"), []
    for start in range(0, COUNTED_S * RATE_HZ, BLOCK):
        machine.cpu.mem_write(block, sound[start : start + BLOCK].tobytes())
        machine.call("listen_to_block")
        cycles.append(machine.counter("core_cycles").value + machine.counter("wait_cycles").value)
    stack_bytes = len(bytes(machine.cpu.mem_read(stack, m4cycles.STACK_BYTES)).lstrip(m4cycles.PAINT))
    return {
        "cycles_per_s": sum(cycles) // COUNTED_S,
        "longest_call_cycles": max(cycles),
        "ram_bytes": machine.static_ram_bytes + stack_bytes - 2 * BLOCK,
        "flash_bytes": machine.flash_bytes,
    }


def compare(reference: Path, model: Path, streams: Streams, part: str, passes: int, peer: str | None) -> dict[str, Any]:
    sound, takes = mix_stream(streams, part, passes, repeats=2 * passes)
    hours = len(sound) / RATE_HZ / 3600
    result: dict[str, Any] = {"hours": round(hours, 2), "takes": len(takes)}
    with tempfile.TemporaryDirectory() as name:
        evoboard.export(model, name)
        result["evoboard"] = judge(list(export_reports(Path(name), sound)), takes, hours)
        result["evoboard"] |= referee_costs(reference, Path(name), sound)
    if peer:
        result["microWakeWord"] = judge(list(peer_reports(peer, sound)), takes, hours)
    return result


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="a folder with referee/m4cycles.py")
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, help="what the model was searched on")
    parser.add_argument("--part", choices=("validation", "test"), default="test")
    parser.add_argument("--passes", type=int, default=5, help="through the part's speech (default: 5)")
    arguments = parser.parse_args()
    (word,) = parse_graph(arguments.model.read_bytes()).metadata.labels or [""]
    with tempfile.TemporaryDirectory() as name:
        material = list_material(arguments.data, DataOptions(detect=[word]), Path(name))
        streams = Streams(material.decode(Path(name), [arguments.part]))
        peer = PEER_MODELS.get(word)
        result = compare(arguments.reference, arguments.model, streams, arguments.part, arguments.passes, peer)
    print(json.dumps({"word": word, **result}, indent=2))


if __name__ == "__main__":
    main()
