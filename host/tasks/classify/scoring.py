"""A classifier's figures."""

import numpy as np

from host.records.score import Figures, Score
from host.tasks.answers import Answers
from host.tasks.classify.confusion import class_figures
from host.tasks.intervals import wilson_interval

LEAST_CLASS_WEIGHT = 0.5  # of the largest class's


def class_weights(targets: np.ndarray) -> np.ndarray:
    """For each example. They are all 1 unless a class is rare, which a model could otherwise afford to ignore."""
    counts = np.bincount(targets)
    return np.maximum(1, LEAST_CLASS_WEIGHT * counts.max() / counts[targets])


def accuracy_score(accuracy: float, examples: float) -> Score:
    interval = wilson_interval(accuracy, examples)
    figures = {"accuracy": accuracy, "confidence_interval": list(interval)}
    return Score(quality=accuracy, least_quality=interval[0], figures=figures)


def confusion(answers: Answers, labels: list[str]) -> Figures:
    matrix = np.zeros((len(labels), len(labels)), int)
    np.add.at(matrix, (answers.targets, answers.outputs.argmax(axis=1)), 1)
    return {"labels": labels, "confusion_matrix": matrix.tolist()}


def classifier_score(answers: Answers, labels: list[str]) -> Score:
    hits = answers.outputs.argmax(axis=1) == answers.targets
    quality = float(np.average(hits, weights=class_weights(answers.targets)))
    count = answers.effective_count(hits)
    figures = accuracy_score(float(hits.mean()), count).figures | class_figures(confusion(answers, labels))
    return Score(quality=quality, least_quality=wilson_interval(quality, count)[0], figures=figures)


def wrong_files(answers: Answers, labels: list[str]) -> list[Figures]:
    """The worst is the one whose wrong answer leads the right one by most."""
    outputs, targets = answers.outputs, answers.targets
    named = outputs.argmax(axis=1)
    leads = outputs.max(axis=1) - outputs[np.arange(len(targets)), targets]
    files = []
    for places in answers.worst_recordings(np.where(named != targets, leads + np.finfo(np.float32).eps, 0)):
        wrong = places[named[places] != targets[places]]
        answer = np.bincount(named[wrong]).argmax()
        files.append(
            {
                "file": answers.origins.recordings[places[0]],
                "label": labels[targets[places[0]]],
                "answer": labels[answer],
                "score": float(outputs[wrong[named[wrong] == answer], answer].mean()),
                "wrong_share": len(wrong) / len(places),
            }
        )
    return files
