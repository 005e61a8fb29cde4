"""Runs of each task for the report's tests, stored without a search."""

from contextlib import closing
from dataclasses import replace
from functools import cache

import numpy as np

from host.data.dataset import Origins
from host.records import run as records
from host.records.candidate import Candidate, State
from host.records.genome import Gene
from host.records.job import Trained
from host.records.measurement import LayerCost, Measurement, Trace
from host.records.objective import Fitness
from host.records.score import Score
from host.report.files import write_results
from host.report.summary import summarise
from host.store.run_store import RunStore
from host.tasks.answers import Answers
from host.tasks.classify.scoring import accuracy_score
from host.tasks.regress import error_score
from host.tasks.task import DOUBTS
from tests.support import small_model

FASTEST, OFF_THE_FRONT, FITTEST, REJECTED, FINALIST = 0, 1, 2, 3, 4
DOUBT = "a file's length alone gives its class"
EXAMPLES = 400


@cache
def model_of(candidate_id):
    return small_model(seed=candidate_id % 8)


def cost_of(latency_ms, **changes):
    cycles = round(64_000 * latency_ms)
    layers = [
        LayerCost(index, "DEPTHWISE_CONV_2D", [1, 16, 12, 8], cycles // 20, 13824, 320, 2040) for index in range(20)
    ]
    cost = Measurement(
        board="nrf52840dk",
        engine="compiled",
        simulated=True,
        cycles=cycles,
        latency_ms=latency_ms,
        energy_mj=latency_ms / 101,
        millivolts=3000,
        flash_bytes=round(2_123 * latency_ms),
        ram_bytes=17_244,
        layers=layers,
        trace=Trace([0, 4, 4, 0], 1, 1, 2, 1),
    )
    return replace(cost, **changes)


def trained(candidate_id, quality, latency_ms, **changes):
    cost = cost_of(latency_ms)
    fitness = Fitness().of(quality, cost)
    candidate = Candidate(
        id=candidate_id,
        genome=(
            Gene.of("log_mel", bands=24),
            Gene.of("separable", channels=100 + candidate_id),
            Gene("global_maximum"),
        ),
        parents=(candidate_id // 2,) if candidate_id else (),
        generation=candidate_id.bit_length(),
        state=State.CONFIRMED,
        cost=cost,
        score=accuracy_score(quality, EXAMPLES),
        steps=178,
        fitness=fitness,
        merit=fitness - 0.02,
        decided_at_s=10.0 * (1 + candidate_id),
    )
    return replace(candidate, **changes)


def usual_candidates():
    return [
        trained(FASTEST, 0.9, 1 / 3),
        trained(OFF_THE_FRONT, 0.85, 6.0, state=State.TRAINED),
        trained(FITTEST, 1.0, 5.0),
        Candidate(id=REJECTED, genome=(), state=State.REJECTED, reason="9 ms is over the limit of 8", decided_at_s=40),
        trained(FINALIST, 1.0, 7.0, is_finalist=True, steps=40_021, merit=1.0, decided_at_s=300),
    ]


def classifier_test(labels):
    matrix = 100 * np.eye(len(labels), dtype=int) + np.eye(len(labels), k=1, dtype=int)
    score = accuracy_score(float(matrix.trace() / matrix.sum()), int(matrix.sum()))
    details = {"labels": labels, "confusion_matrix": matrix.tolist(), "examples": int(matrix.sum()), DOUBTS: [DOUBT]}
    wrong = {"file": "kitchen/0a7c2a8d_nohash_12.wav", "label": labels[0], "answer": labels[1]}
    details["wrong_files"] = [wrong | {"score": 0.9, "wrong_share": 1.0}]
    return replace(score, figures=score.figures | details)


def regression_score(quality):
    targets = np.linspace(0, 1, 50)
    predictions = targets + (1.001 - quality) * np.sin(np.arange(50))
    names = [str(index) for index in range(50)]
    origins = Origins(recordings=names, people=names)
    score = error_score(Answers(outputs=predictions[:, None], targets=targets, origins=origins))
    details = {"examples": 50, "true_and_predicted": np.stack([targets, predictions], 1).tolist()}
    return replace(score, figures=score.figures | details)


def detector_score(quality):
    figures = {"missed_share": 1 - quality, "confidence_interval": [0, 0.2], "hours": 1.0}
    return Score(quality=quality, least_quality=quality - 0.1, figures=figures)


def detector_test(labels):
    score = detector_score(0.9)
    place = {"file": "speech/a_long_recording_of_the_kitchen_radio_23.ogg", "time_s": 302.0, "label": labels[0]}
    details = {
        "labels": labels,
        "events": 30,
        "missed_share_in_noise": 0.2,
        "false_alarms": 1,
        "false_alarms_per_hour": 1.0,
        "false_alarm_interval": [0.02, 5.4],
        "wanted_false_alarms_per_hour": 1.0,
        "delay_ms": 200.0,
        "threshold": 1,
        "curve": [{"threshold": n, "missed_share": n / 30, "false_alarms_per_hour": 300 / 7**n} for n in range(5)],
        "what_to_add": "sound",
        "false_alarm_places": [place],
        "missed_events": [place],
    }
    return replace(score, figures=score.figures | details)


TESTS = {"classify": classifier_test, "regress": lambda labels: regression_score(0.9), "detect": detector_test}
VALIDATIONS = {"regress": regression_score, "detect": detector_score}


def build_run(folder, task="classify", labels=("a", "b"), candidates=None, is_finished=True, facts=None, **costs):
    """With its page. `costs` are changes to each candidate's."""
    folder.mkdir()
    labels = [] if task == "regress" else list(labels)
    if task == "detect":
        costs["calls_per_s"] = 25 / 3
    with closing(RunStore(folder, is_writer=True)) as store:
        training = {"batch": 48, "inherit_weights": True}
        examples = {"train": 3400, "validation": EXAMPLES, "test": 234}
        store.remember(
            identity=records.Identity(task=task, classes=labels, example="clips of 1 s", training=training),
            data=records.DataFacts(name="words", kind="audio", examples=examples, notes=["3 files are empty", DOUBT]),
            **facts or {},
        )
        for candidate in candidates or usual_candidates():
            result = None
            if candidate.score:
                score = VALIDATIONS[task](candidate.score.quality) if task in VALIDATIONS else candidate.score
                candidate = replace(candidate, score=score, cost=replace(candidate.cost, **costs))
                result = Trained(score=score, varied_quality=0, model=model_of(candidate.id), weights=b"", steps=1)
            store.save(candidate, candidate.decided_at_s, result)
        if is_finished:
            best = summarise(store).best.candidate
            store.remember(test=records.TestResult(candidate=best.id, score=TESTS[task](labels)))
        write_results(store, figures=None)
    return folder
