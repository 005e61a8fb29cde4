"""Learning rates. Training goes in stages, each of which ends with a score on the validation part."""

import math
import time
from collections.abc import Iterator

from host.records.job import TrainingJob

WARM_UP = 0.05
PAPER_RATES = (0.01, 0.01, 0.001, 0.001, 0.0001, 0.0001)


def stage_progress(job: TrainingJob, stage: int) -> Iterator[float]:
    """For each step, how far the stage has come: by steps or by the clock, whichever is further along."""
    steps, start_s = job.stages[stage], time.time()
    allowed_s = math.inf
    if job.deadline_s is not None:
        allowed_s = job.deadline_s - start_s
    if job.max_duration_s is not None:
        allowed_s = min(allowed_s, job.max_duration_s * steps / sum(job.stages))
    for step in range(steps):
        progress = (step + 0.5) / steps
        if step:
            progress = max(progress, (time.time() - start_s) / max(allowed_s, 1.0))
        if progress >= 1:
            return
        yield progress


def learning_rate(job: TrainingJob, stage: int, progress: float) -> float:
    """A short rise and a linear fall in each stage. The paper's stages are epochs, each with one rate."""
    if job.recipe.schedule == "paper" and len(job.stages) > 1:
        last = len(PAPER_RATES) - 1
        return PAPER_RATES[min(stage, last)] * math.exp(-0.1 * max(0, stage - last))
    return job.recipe.learning_rate * min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))
