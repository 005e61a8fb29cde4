"""Learning rates. Training goes in stages, each of which ends with a score on the validation part."""

import math
import time
from collections.abc import Iterator

from host.records.job import TrainingJob

EPOCHS, MIN_STEPS, MAX_STEPS = 10, 400, 2000
PROBE_SHARE = 0.25  # of the steps, after which a weak candidate stops
FINALIST_EPOCHS, MAX_UNTIMED_FINALIST_STEPS = 1000, 20_000
PEAK_RATE = 0.01
WARM_UP = 0.05
PAPER_RATES = (0.01, 0.01, 0.001, 0.001, 0.0001, 0.0001)


def stages(job: TrainingJob, examples: int) -> Iterator[Iterator[float]]:
    """The rate of each step of each stage."""
    recipe = job.recipe
    epoch_steps = math.ceil(examples / recipe.batch)
    steps = recipe.epochs * epoch_steps if recipe.epochs else min(max(EPOCHS * epoch_steps, MIN_STEPS), MAX_STEPS)
    if job.is_finalist:
        most = FINALIST_EPOCHS * epoch_steps
        yield falling_rates(most if job.deadline_s else min(most, MAX_UNTIMED_FINALIST_STEPS), job.deadline_s)
    elif recipe.schedule == "paper":
        for epoch in range(math.ceil(steps / epoch_steps)):
            rate = PAPER_RATES[min(epoch, 5)] * math.exp(-0.1 * max(0, epoch - 5))
            yield (rate for _ in falling_rates(epoch_steps, job.deadline_s))
    else:
        probe_steps = math.ceil(PROBE_SHARE * steps) if recipe.stop_early else 0
        for count in filter(None, (probe_steps, steps - probe_steps)):
            own_deadline_s = job.max_duration_s and time.time() + job.max_duration_s * count / steps
            yield falling_rates(count, min(filter(None, (job.deadline_s, own_deadline_s)), default=None))


def falling_rates(steps: int, deadline_s: float | None) -> Iterator[float]:
    """A short rise and a linear fall, by steps or by the clock, whichever is further along."""
    start_s = time.time()
    for step in range(steps):
        progress = (step + 0.5) / steps
        if deadline_s is not None and step:
            by_clock = (time.time() - start_s) / max(deadline_s - start_s, 1.0)
            progress = max(progress, by_clock)
        if progress >= 1:
            return
        yield PEAK_RATE * min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
