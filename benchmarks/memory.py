"""Runs an evoboard command, and prints the peak memory of its processes in each fifth of its time."""

import sys
import time
from contextlib import suppress

import numpy as np
import psutil

INTERVAL_S = 0.5
FIFTHS = 5


def main() -> None:
    process, samples = psutil.Popen([sys.executable, "-m", "host", *sys.argv[1:]]), []
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            own_bytes = process.memory_info().rss
            samples.append((own_bytes, own_bytes + sum(p.memory_info().rss for p in process.children(recursive=True))))
        time.sleep(INTERVAL_S)
    peaks_mb = np.array([part.max(axis=0, initial=0) for part in np.array_split(samples, FIFTHS)]) // 10**6
    print(f"Resident MB: coordinator {peaks_mb[:, 0].tolist()}; with its workers {peaks_mb[:, 1].tolist()}")


if __name__ == "__main__":
    main()
