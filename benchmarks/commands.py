"""The processor time of each command, with its helper processes, on a small input and on ten times as much.

`node` and `supply` run until they are stopped and read no input, so only their `--help` is timed.
"""

import resource
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import numpy as np
import soundfile

from benchmarks.stand_ins import PLAN, VALIDATION_EXAMPLES, FormulaWorkers, formula_search, open_run
from host.board.virtual.profiler import METADATA
from host.commands.cli import COMMANDS
from host.data.dataset import Dataset
from host.kinds.audio.reading import clip_form
from host.measuring.untrained import untrained_model
from host.power.samples import SAMPLE_RATE_HZ, encode_samples
from host.records.candidate import Candidate, State
from host.records.genome import Gene
from host.records.job import Trained
from host.records.measurement import Measurement
from host.tasks.classify.scoring import accuracy_score

CLIPS, CANDIDATES, BLOCKS, FRONT_MODELS, CAPTURE_S = 100, 200, 3, 2, 10
CHANNELS, CLIP_RATE_HZ, CLIPS_PER_SPEAKER = 32, 16_000, 4
LABELS = ["0", "1"]
VIRTUAL = ("--board", "virtual")
# A search then does little but its own work: reading, checking, features, measuring, scoring and the report.
LEAST_TRAINING = "workers = 1\ncandidates = 1\ntraining = { epochs = 1 }\nevolution = { finalists = 0 }"
# Through `evoboard.retrain`, as the command has no option that fixes the length of the training.
RETRAIN = """
import sys, evoboard
source, data, out = sys.argv[1:]
evoboard.retrain(source, data, out=out, board="virtual", training={"epochs": 1}, evolution={"finalists": 0})
"""


@dataclass(frozen=True)
class Timing:
    size: str
    seconds: float


def python_seconds(*arguments: object) -> float:
    def used_s() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before_s = used_s()
    result = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stdout + result.stderr)
    return used_s() - before_s


def seconds(*arguments: object) -> float:
    return python_seconds("-m", "host", *arguments)


def model(blocks: int) -> bytes:
    front_end = Gene.of("log_mel", sample_rate=8000, window=256, hop_ms=32, bands=CHANNELS)
    body = [Gene.of("separable", channels=CHANNELS + i, kernel=5, stride=1, dilation=1, skip=0) for i in range(blocks)]
    dataset = Dataset(folder=Path(), form=clip_form(8000, 8000), task="classify", labels=LABELS)
    return untrained_model((front_end, *body, Gene.of("global_average")), dataset)


def write_clips(folder: Path, count: int) -> None:
    """Noisy tones of one second, with a pitch for each class."""
    random = np.random.default_rng(0)
    for index in range(count):
        label = index % len(LABELS)
        phase = 2 * np.pi * random.uniform(300, 600) * (1 + 2 * label) * np.arange(CLIP_RATE_HZ) / CLIP_RATE_HZ
        path = folder / LABELS[label] / f"s{index // CLIPS_PER_SPEAKER}_nohash_{index}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, 0.1 * np.sin(phase) + random.normal(0, 0.1, CLIP_RATE_HZ), CLIP_RATE_HZ)


def write_front(run: Path, count: int) -> None:
    """A run whose Pareto front has that many real models: the slower, the more accurate."""
    content, random = model(BLOCKS), Random(0)
    with closing(open_run(run, PLAN)) as store:
        for index in range(count):
            score = accuracy_score(0.5 + 0.4 * index / count, VALIDATION_EXAMPLES)
            cost = Measurement(
                board="nrf52840dk",
                engine="compiled",
                simulated=True,
                cycles=64_000 * (1 + index),
                latency_ms=1 + index,
                flash_bytes=1000,
                ram_bytes=1000,
            )
            fitness = PLAN.fitness.of(score.quality, cost)
            candidate = Candidate(id=index, genome=PLAN.pool.random_genome(random), state=State.CONFIRMED, cost=cost)
            candidate = replace(candidate, score=score, fitness=fitness, merit=fitness, decided_at_s=index)
            store.save(candidate, index, Trained(score=score, varied_quality=0, model=content, weights=b"", steps=1))


def on_data(folder: Path, factor: int) -> dict[str, Timing]:
    clips, small, config, run = (folder / name for name in ("clips", "small.tflite", "least.toml", "searched"))
    write_clips(clips, factor * CLIPS)
    small.write_bytes(model(BLOCKS))
    config.write_text(LEAST_TRAINING, encoding="utf-8")
    times_s = {
        "`inspect`": seconds("inspect", clips),
        "`inspect --out`": seconds("inspect", clips, "--out", folder / "examples.html"),
        "`evolve`, one candidate of one epoch": seconds("evolve", clips, "--config", config, *VIRTUAL, "--out", run),
        "`retrain`, one epoch": python_seconds("-c", RETRAIN, run, clips, folder / "retrained"),
        "`predict`": seconds("predict", small, clips),
        "`evaluate`": seconds("evaluate", small, clips),
        "`evaluate --compare`": seconds("evaluate", small, clips, "--compare", run),
    }
    return {name: Timing(f"{factor * CLIPS} clips", value) for name, value in times_s.items()}


def on_model(folder: Path, factor: int) -> dict[str, Timing]:
    path = folder / "sized.tflite"
    path.write_bytes(model(factor * BLOCKS))
    times_s = {
        "`bench`": seconds("bench", path, *VIRTUAL),
        "`export`": seconds("export", path, "--out", folder / "c"),
    }
    for form in ("arduino", "keras", "litert"):
        times_s[f"`export --{form}`"] = seconds("export", path, "--out", folder / form, f"--{form}")
    times_s["`doctor --compare`"] = seconds("doctor", *VIRTUAL, "--compare", path, "--out", folder / "fit.json")
    return {name: Timing(f"{factor * BLOCKS} blocks", value) for name, value in times_s.items()}


def on_run(folder: Path, factor: int) -> dict[str, Timing]:
    run, front, plan = folder / "run", folder / "front", replace(PLAN, max_candidates=factor * CANDIDATES)
    with closing(open_run(run, plan)) as store:
        formula_search(store, plan, FormulaWorkers(2, lambda job: 0))
    write_front(front, factor * FRONT_MODELS)
    return {
        "`report`": Timing(f"{factor * CANDIDATES} candidates", seconds("report", run)),
        "`pick`": Timing(f"{factor * CANDIDATES} candidates", seconds("pick", run)),
        "`remeasure`": Timing(f"{factor * FRONT_MODELS} models", seconds("remeasure", front, *VIRTUAL)),
    }


def on_capture(folder: Path, factor: int) -> dict[str, Timing]:
    capture, metadata, times = folder / "capture", folder / "metadata", np.arange(factor * CAPTURE_S * SAMPLE_RATE_HZ)
    marker = times // 5000 % 2
    capture.write_bytes(encode_samples(np.random.default_rng(0).integers(200, 4000, len(times)), 2 + marker, marker))
    metadata.write_text(METADATA, encoding="utf-8")
    used_s = seconds("power", capture, "--metadata", metadata, "--millivolts", 3000)
    return {"`power`": Timing(f"{factor * CAPTURE_S} s of samples", used_s)}


def timings(factor: int) -> dict[str, Timing]:
    with tempfile.TemporaryDirectory() as name:
        groups = [group(Path(name), factor) for group in (on_data, on_model, on_run, on_capture)]
    return {command: timing for group in groups for command, timing in group.items()}


def main() -> None:
    seconds("doctor", *VIRTUAL)  # fills the cache with the virtual board's firmware
    slowest_help_s = max(seconds(command, "--help") for command in COMMANDS)
    print(f"--help: at most {slowest_help_s:.2f} s; doctor: {seconds('doctor', *VIRTUAL):.1f} s", flush=True)
    small, large = timings(1), timings(10)
    print("| Command | Small input | Seconds | With ten times as much |\n|---|---|--:|--:|")
    for command, timing in small.items():
        print(f"| {command} | {timing.size} | {timing.seconds:.1f} | {large[command].seconds:.1f} |")


if __name__ == "__main__":
    main()
