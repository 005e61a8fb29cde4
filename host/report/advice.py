"""What the report says in words: what fitness is, why a model is recommended, and whether more time would help."""

from collections.abc import Iterable

from host.records.candidate import Candidate
from host.records.objective import Fitness
from host.report.summary import ResultModel, Summary

TELLING_CANDIDATES = 20
SMALL_SHARE_OF_LUCK = 1 / 3


def memory_words(fitness: Fitness) -> str:
    return "the size of the model's file" if fitness.memory == "file" else "flash plus RAM"


def fitness_formula(fitness: Fitness, model: ResultModel) -> str:
    costs = [(fitness.time_weight, "time", f"{fitness.time_scale_ms:g} ms")]
    if model.cost.energy_mj is not None:
        costs.append((fitness.energy_weight, "energy", f"{fitness.energy_scale_mj:g} mJ"))
    costs.append((fitness.memory_weight, "memory", f"{fitness.memory_scale_bytes / 1000:g} kB"))
    terms = [f"{weight:g} · (1 - {cost} / {scale})" for weight, cost, scale in costs if weight]
    return " + ".join([f"{fitness.accuracy_weight:g} · {model.task.quality_words}", *terms])


def are_comparable(runs: Iterable[Summary]) -> bool:
    """Whether their fitnesses mean the same."""
    identities = [run.facts.identity for run in runs if run.facts.identity]
    return all((each.data, each.fitness) == (identities[0].data, identities[0].fitness) for each in identities)


def why_recommended(summary: Summary) -> str:
    best, top = summary.best, summary.front[0]
    assert best
    if _fitness(top.candidate) <= _fitness(best.candidate):
        return f"Candidate {best.candidate.id} has the highest fitness of the models that were checked on the board."
    fitnesses = _told_apart(_fitness(top.candidate), _fitness(best.candidate))
    sentences = [f"Candidate {top.candidate.id} has a higher fitness than candidate {best.candidate.id}: {fitnesses}."]
    if _fitness(top.candidate) - _fitness(best.candidate) <= _luck(summary.fitness, top):
        sentences.append("A lead that small can be luck with the validation examples.")
    if best.candidate.is_finalist and not top.candidate.is_finalist:
        steps = best.candidate.steps and top.candidate.steps
        against = f" ({best.candidate.steps:,} steps against {top.candidate.steps:,})" if steps else ""
        sentences.append(
            f"The recommended model trained far longer{against}, "
            "and the top score of many brief trainings tends not to hold on new data."
        )
    if (best.candidate.merit or 0) > (top.candidate.merit or 0):
        merits = _told_apart(best.candidate.merit or 0, top.candidate.merit or 0)
        sentences.append(
            f"The recommended model has the higher merit, the steadier fitness that the search breeds by: {merits}."
        )
    else:
        sentences.append(
            f"Candidate {top.candidate.id} is still worth scoring on new recordings, with evoboard evaluate."
        )
    return " ".join(sentences)


def more_time(summary: Summary) -> tuple[str, str]:
    """The answer, and its grounds."""
    best = summary.best
    assert best
    if not best.test:
        return "It is too early to say.", "If the search has stopped, the same command resumes it."
    trained = [candidate for candidate in summary.candidates if candidate.fitness is not None]
    brief = sorted((each for each in trained if not each.is_finalist), key=lambda each: each.decided_at_s or 0)
    extend = "Give the same command more --minutes or --candidates."
    if best.score.quality >= 1:
        return (
            "More time can only find a cheaper model.",
            "This one makes no mistake on the validation part, so the search cannot tell a better one from it. "
            "That takes more recordings, or harder ones.",
        )
    if len(brief) < TELLING_CANDIDATES:
        return "More time will probably help.", f"Only {len(brief)} candidates were trained. {extend}"
    halfway, last = max(map(_fitness, brief[: len(brief) // 2])), max(map(_fitness, brief))
    gain, long_gain = last - halfway, max(map(_fitness, trained)) - last
    luck = _luck(summary.fitness, best)
    grounds = (
        f"The second half of the candidates {f'raised the best fitness by {gain:.4f}' if gain else 'set no record'}"
    )
    if long_gain:
        grounds += f", and the finalists' long training added {long_gain:.4f}"
    grounds += f". Luck with the validation examples can explain {luck:.4f}."
    if gain > luck:
        return "More time will probably help.", f"{grounds} {extend}"
    if max(gain, long_gain) > SMALL_SHARE_OF_LUCK * luck:
        return "More time may help.", f"{grounds} {extend}"
    return "More time is unlikely to help much.", f"{grounds} More recordings are the better bet."


def _fitness(candidate: Candidate) -> float:
    assert candidate.fitness is not None
    return candidate.fitness


def _luck(fitness: Fitness, model: ResultModel) -> float:
    return fitness.accuracy_weight * (model.score.quality - model.score.least_quality)


def _told_apart(first: float, second: float) -> str:
    digits = next((digits for digits in range(4, 9) if round(first, digits) != round(second, digits)), 9)
    return f"{first:.{digits}f} against {second:.{digits}f}"
