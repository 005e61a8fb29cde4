"""`candidates.csv`."""

import csv
import io

from host.report.bench_tables import spreadsheet_text
from host.report.summary import Summary
from host.tasks import task_named

COSTS = ("simulated", "cycles", "latency_ms", "energy_mj", "flash_bytes", "ram_bytes", "file_bytes")


def candidates_csv(summary: Summary) -> str:
    identity = summary.facts.identity
    headline = task_named(identity.task).headline if identity else "score"
    text = io.StringIO()
    writer = csv.writer(text)
    headings = ["id", "generation", "is_finalist", "state", f"validation_{headline}", "fitness", "merit"]
    writer.writerow([*headings, "decided_at_s", *COSTS, "parents", "reason", "genome", "steps"])
    for candidate in summary.candidates:
        score = candidate.score.figures[headline] if candidate.score else None
        row: list[object] = [candidate.id, candidate.generation, candidate.is_finalist, candidate.state, score]
        row += [candidate.fitness, candidate.merit, candidate.decided_at_s]
        row += [getattr(candidate.cost, name, None) for name in COSTS]
        row.append(" ".join(map(str, candidate.parents)))
        row.append(spreadsheet_text(candidate.reason or ""))
        row.append(spreadsheet_text(" ".join(map(str, candidate.genome))))
        row.append(candidate.steps)
        writer.writerow(row)
    return text.getvalue()
