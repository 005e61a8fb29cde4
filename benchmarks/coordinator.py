"""How busy the coordinator keeps many workers, and what a candidate costs it as a run grows."""

import tempfile
import time
from argparse import ArgumentParser
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from random import Random

from benchmarks.stand_ins import PLAN, FormulaMeter, FormulaWorkers, formula_search, open_run
from host.records.objective import Limits
from host.report.files import write_results
from host.store.run_store import STORE_NAME
from host.strategies.plan import Evolution, Plan

WORKERS, BOARDS = 64, 8
TRAINING_S, MEASURING_S = 1.0, 0.05
NO_FINALISTS = replace(PLAN, limits=Limits(max_ms=40), evolution=Evolution(finalists=0))


def busy_share(plan: Plan) -> tuple[float, int]:
    """From the first job's start to the last one's. With the length of the longest line of descent."""
    workers = FormulaWorkers(WORKERS, lambda job: TRAINING_S * Random(job.candidate_id).lognormvariate(0, 0.5))
    with tempfile.TemporaryDirectory() as folder, closing(open_run(Path(folder), plan)) as store:
        formula_search(store, plan, workers, FormulaMeter(BOARDS, MEASURING_S))
        generations = 1 + max(candidate.generation for candidate in store.candidates())
    starts_s = [start for start, _ in workers.spans_s.values()]
    last_s = max(starts_s)
    busy_s = sum(min(end, last_s) - start for start, end in workers.spans_s.values())
    return busy_s / (WORKERS * (last_s - min(starts_s))), generations


def cost_per_candidate(candidates: int) -> None:
    plan, started_s = replace(NO_FINALISTS, max_candidates=candidates), time.process_time()
    with tempfile.TemporaryDirectory() as folder, closing(open_run(Path(folder), plan)) as store:
        formula_search(store, plan, FormulaWorkers(WORKERS, lambda job: 0))
        searched_s = time.process_time()
        write_results(store)
        search_ms, report_s = 1000 * (searched_s - started_s) / candidates, time.process_time() - searched_s
        store_bytes, page_bytes = (Path(folder, name).stat().st_size for name in (STORE_NAME, "report.html"))
    print(
        f"{candidates:,} candidates: {search_ms:.2f} ms of processor and {store_bytes // candidates:,} bytes each; "
        f"the report takes {report_s:.1f} s and {page_bytes / 1e6:.1f} MB"
    )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--candidates", type=int, nargs="*", default=[1000, 10_000, 100_000])
    sizes = parser.parse_args().candidates
    plans = {"a timed search": replace(NO_FINALISTS, budget_s=40)}
    plans |= {f"{count:,} repeatable candidates": replace(NO_FINALISTS, max_candidates=count) for count in (500, 5000)}
    for name, plan in plans.items():
        share, generations = busy_share(plan)
        print(f"{WORKERS} workers in {name}: {share:.0%} busy, {generations} generations")
    for size in sizes:
        cost_per_candidate(size)


if __name__ == "__main__":
    main()
