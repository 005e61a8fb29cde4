"""What `bench` shows."""

import csv
import io
from pathlib import Path

from rich.table import Table

from host.records.measurement import Measurement
from host.report.terminal import table


def bench_tables(results: list[tuple[Path, Measurement]]) -> list[Table | str]:
    layers = [_layer_table(path, result) for path, result in results]
    if results[0][1].counts_instructions:
        headings = ["Model", "Engine", "Instructions", "Flash", "RAM"]
        rows = [[path.name, r.engine, r.cycles, r.flash_bytes, r.ram_bytes] for path, r in results]
    else:
        headings = ["Model", "Engine", "Cycles", "ms", "mJ", "Flash", "RAM"]
        rows = [
            [path.name, r.engine, r.cycles, r.latency_ms, r.energy_mj, r.flash_bytes, r.ram_bytes]
            for path, r in results
        ]
    totals = table(f"One inference ({results[0][1].origin})", headings, rows)
    lines = []
    for path, result in results:
        lines.append(f"{path.name} ({result.engine}): {_verdict(result)}")
        if result.calls_per_s and not result.counts_instructions:
            lines.append(f"  To listen, it runs {result.calls_per_s:.4g} times a second: {result.in_words}")
    return [*layers, totals, *lines]


def bench_csv(results: list[tuple[Path, Measurement]]) -> str:
    """For each result a row of totals, whose layer is empty, and then a row for each layer."""
    columns = ["model", "board", "engine", "simulated", "layer", "operator", "cycles", "multiply_adds"]
    columns += ["flash_bytes", "ram_bytes", "latency_ms", "energy_mj", "matches_reference"]
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore")
    writer.writeheader()
    for path, result in results:
        shared = {
            "model": spreadsheet_text(str(path)),
            "board": result.board,
            "engine": result.engine,
            "simulated": result.simulated,
        }
        writer.writerow(vars(result) | shared | {"multiply_adds": sum(layer.multiply_adds for layer in result.layers)})
        writer.writerows(vars(layer) | shared | {"layer": layer.index} for layer in result.layers)
    return text.getvalue()


def spreadsheet_text(text: str) -> str:
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def _layer_table(path: Path, result: Measurement) -> Table:
    total = max(1, sum(layer.cycles for layer in result.layers))
    rows = (
        (
            f"{c.index} {c.operator}",
            "x".join(map(str, c.output_shape)),
            c.cycles,
            f"{c.cycles / total:.1%}",
            c.multiply_adds,
            c.flash_bytes,
            c.ram_bytes,
        )
        for c in result.layers
    )
    counted = "Instructions" if result.counts_instructions else "Cycles"
    headings = ("Layer", "Output", counted, "Share", "Mult-adds", "Flash", "RAM")
    return table(f"{path.name} on {result.engine} ({result.origin})", headings, rows)


def _verdict(result: Measurement) -> str:
    if result.matches_reference is None:
        verdict = "outputs not checked, because no reference runs here"
    else:
        verdict = f"outputs {'match' if result.matches_reference else 'DIFFER from'} {result.reference}"
    if result.first_differing_layer is not None:
        verdict += f", first at layer {result.first_differing_layer}"
    if result.energy_mj is None:
        return f"{verdict}; no PPK2, so no energy"
    return f"{verdict}; energy spread {result.energy_spread_mj:.2g} mJ, idle current {result.idle_current_ma:.2g} mA"
