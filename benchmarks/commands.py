"""The processor time of the commands that read data or a run, on a small input and on ten times as much."""

import resource
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.stand_ins import PLAN, FormulaWorkers, formula_search, open_run
from host.data.dataset import Dataset
from host.kinds.audio.reading import clip_form
from host.measuring.untrained import untrained_model
from host.records.genome import Gene

CLIPS, CANDIDATES, CHANNELS = 500, 200, 32


def seconds(*arguments: object) -> float:
    def used_s() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before_s = used_s()
    subprocess.run([sys.executable, "-m", "host", *map(str, arguments)], check=True, capture_output=True)
    return used_s() - before_s


def model(layers: int) -> bytes:
    front_end = Gene.of("log_mel", sample_rate=8000, window=256, hop_ms=32, bands=CHANNELS)
    body = [Gene.of("separable", channels=CHANNELS + i, kernel=5, stride=1, dilation=1, skip=0) for i in range(layers)]
    dataset = Dataset(folder=Path(), form=clip_form(8000, 8000), task="classify", labels=["0", "1"])
    return untrained_model((front_end, *body, Gene.of("global_average")), dataset)


def main() -> None:
    print(f"--help: {seconds('evolve', '--help'):.2f} s; doctor: {seconds('doctor', '--board', 'virtual'):.1f} s")
    for factor in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            folder, plan = Path(name), replace(PLAN, max_candidates=factor * CANDIDATES)
            small, sized, clips, run = (folder / part for part in ("small.tflite", "sized.tflite", "clips.npz", "run"))
            small.write_bytes(model(3))
            sized.write_bytes(model(3 * factor))
            sound = np.random.default_rng(0).integers(-999, 999, (factor * CLIPS, 16000), np.int16)
            np.savez(clips, x=sound, y=np.arange(len(sound)) % 2, sample_rate=16000)
            with closing(open_run(run, plan)) as store:
                formula_search(store, plan, FormulaWorkers(2, lambda job: 0))
            times_s = {
                "bench": seconds("bench", sized, "--board", "virtual"),
                "export": seconds("export", sized, "--out", folder / "c"),
                "evaluate": seconds("evaluate", small, clips),
                "report": seconds("report", run),
                "pick": seconds("pick", run),
            }
        sizes = f"{3 * factor} blocks, {factor * CLIPS} clips, {factor * CANDIDATES} candidates"
        print(f"{sizes}: " + ", ".join(f"{command} {value:.1f} s" for command, value in times_s.items()))


if __name__ == "__main__":
    main()
