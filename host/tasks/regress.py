"""Predicting a number for each example."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from codegen.building import Chain, floats
from codegen.graph import Graph, Tensor, require
from codegen.native import NativeModel
from host.data.catalogue import Targets
from host.data.dataset import PARTS, Dataset
from host.data.loading import Source
from host.data.options import DataOptions
from host.data.reading import Reader
from host.kinds.kind import MISFIT
from host.records.display import BLUE, GREY, ROOMY, Card, Chart, Listing, axis, chart, tip, zoom
from host.records.errors import InputError
from host.records.genome import Genome
from host.records.job import TrainingJob
from host.records.score import Figures, Score
from host.space.blocks import build_body, linear
from host.space.network import Network
from host.space.quantisation import Parameters, quantised_chain
from host.tasks.answers import SHOWN_FILES, Answers, ExampleModel, answers_of, input_form
from host.tasks.example_task import ExampleTask
from host.tasks.examples import ExampleLesson
from host.tasks.intervals import Z_95, interval_words
from host.tasks.task import Answer, Lesson, Outcome, Predict, Predictor, metadata_of

MIN_EXAMPLES = (12, 3, 3)  # in each part
FEW_EXAMPLES = 30  # in all
MAX_TARGET = 1e30
MIN_RELATIVE_SPREAD = 1e-5  # a float32 output then still has a hundred steps within the spread
MAX_PLOTTED = 1000
PLENTY_OF_EXAMPLES, DECAY_FACTOR_PER_LOSS, MAX_DECAY_FACTOR = 5000, 400, 40
UNSHARED_LUCK = 1 / 3  # of the interval; models mostly err on the same examples
MAX_REFIT_EXAMPLES = 20_000
REFIT_STIFFNESS = 30.0  # in examples: how much the trained weights count against the refit


def error_score(answers: Answers) -> Score:
    """The quality is the share of the targets' standard deviation that the model removes."""
    targets = answers.targets
    errors = answers.outputs.ravel().astype(float) - targets
    squares = errors**2
    rmse = math.sqrt(squares.mean())
    margin = Z_95 * squares.std() / math.sqrt(answers.effective_count(squares))
    interval = [math.sqrt(max(0.0, rmse**2 - margin)), math.sqrt(rmse**2 + margin)]
    spread = float(targets.std())
    figures = {
        "rmse": rmse,
        "mae": float(np.abs(errors).mean()),
        "r2": 1 - (rmse / spread) ** 2 if spread else None,
        "confidence_interval": interval,
    }
    unlucky_rmse = rmse + UNSHARED_LUCK * (interval[1] - rmse)
    return Score(quality=1 - rmse / (spread or 1), least_quality=1 - unlucky_rmse / (spread or 1), figures=figures)


def _hidden_values(network: Network, parameters: Parameters, *, front_end: bool) -> Chain:
    """What the last layer reads, as floats. An int8 output would have only 256 values."""
    chain = quantised_chain(network, parameters, front_end=front_end, layers=network.last)
    chain.reshape(1, chain.last.size)
    chain.add("DEQUANTIZE", output=Tensor(chain.last.shape, np.dtype(np.float32)))
    return chain


def _regression_graph(network: Network, parameters: Parameters, dataset: Dataset) -> Graph:
    chain = _hidden_values(network, parameters, front_end=True)
    kernel, bias = parameters.weights[network.last]
    chain.add("FULLY_CONNECTED", floats(kernel.reshape(1, -1)), output=(1, 1))
    chain.add("ADD", floats(bias))  # apart, so that a large mean is rounded once, and not with every product
    return replace(chain.graph(), metadata=metadata_of(network, dataset))


class RegressionLesson(ExampleLesson):
    """The network learns the standardised target."""

    calibration_examples = 2048  # a clipped activation is an error in just the examples that weigh most

    def __init__(self, job: TrainingJob, network: Network, dataset: Dataset, random: np.random.Generator) -> None:
        # A change of level, speed or position may well change the number.
        super().__init__(job, network, dataset, random, augments=False)
        self._mean = float(self.targets.mean())
        self._spread = float(self.targets.std())

    def wanted(self, targets: np.ndarray) -> np.ndarray:
        return ((targets - self._mean) / self._spread).astype(np.float32)

    def loss(self, outputs: Any, wanted: Any) -> Any:
        import tensorflow as tf

        return tf.reduce_mean(tf.square(tf.reshape(outputs, wanted.shape) - wanted))

    def decay_factor(self, recent_loss: float) -> float:
        """What the network cannot explain is mostly noise, which few examples would let it learn by heart."""
        scarcity = min(1.0, math.sqrt(PLENTY_OF_EXAMPLES / len(self.targets)))
        return scarcity * min(DECAY_FACTOR_PER_LOSS * recent_loss, MAX_DECAY_FACTOR)

    def rough_quality(self, predict: Predict) -> float:
        wanted = self.wanted(self.validation_targets)
        return 1 - math.sqrt(np.mean((predict(self.validation_codes).ravel() - wanted) ** 2)) / float(wanted.std())

    def finish(self, parameters: Parameters) -> Outcome:
        hidden = NativeModel(_hidden_values(self.network, parameters, front_end=False).graph())
        kernel, bias = self._refitted(hidden, *parameters.weights[self.network.last])
        last_layer = (kernel * self._spread, bias * self._spread + self._mean)
        parameters = replace(parameters, weights=parameters.weights | {self.network.last: last_layer})
        graph = _regression_graph(self.network, parameters, self.dataset)
        score = error_score(answers_of(graph, self.dataset, ["validation"]))
        return Outcome(graph=graph, score=score, varied_quality=score.quality)

    def _refitted(self, hidden: NativeModel, kernel: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A ridge regression on the int8 activations takes out the offsets that rounding and normalisation leave."""
        stride = 1 + len(self.codes) * kernel.size // (MAX_REFIT_EXAMPLES * 128)
        values = hidden.run([self.codes[::stride]])[0][:, 0].astype(float)
        wanted = self.wanted(self.targets[::stride])
        weights = kernel.ravel().astype(float)
        if len(values) > 4 * len(weights):
            centred = values - values.mean(axis=0)
            stiffness = REFIT_STIFFNESS * centred.var() + 1e-9
            normal = centred.T @ centred + stiffness * np.eye(len(weights))
            weights += np.linalg.solve(normal, centred.T @ (wanted - values @ weights))
        return weights, np.full(bias.shape, (wanted - values @ weights).mean())


class Regress(ExampleTask):
    name = "regress"
    headline = "rmse"
    headline_title = "RMSE"
    quality_words = "(1 - validation RMSE / standard deviation of the target)"
    test_figures = ("rmse", "mae", "r2", "confidence_interval")

    def claims(self, source: Source, options: DataOptions) -> bool:
        return source.holds_numbers and not all(float(word).is_integer() for word in source.words)

    def targets(self, source: Source, options: DataOptions) -> Targets:
        source.require_words()
        if options.classes:
            raise InputError("a regression has no classes; leave out --classes")
        return Targets(labels=[], by_word={word: _number(word) for word in source.words})

    def is_small(self, dataset: Dataset) -> bool:
        return sum(MIN_EXAMPLES) <= sum(dataset.counts.values()) <= FEW_EXAMPLES

    def require_enough(self, dataset: Dataset) -> None:
        counts = [dataset.counts[part] for part in PARTS]
        is_short = any(count < least for count, least in zip(counts, MIN_EXAMPLES, strict=True))
        if is_short and not (dataset.fold_counts and counts[0] and counts[1]):
            raise InputError(
                f"too few examples for training + validation + test: there are {' + '.join(map(str, counts))}, "
                f"and a regression needs at least {' + '.join(map(str, MIN_EXAMPLES))}"
            )
        for part in ("train", "validation"):
            targets = dataset.targets(part)
            if not np.ptp(targets):
                raise InputError(
                    f"the target is {targets[0]:g} in all of the {part} part, so there is nothing to learn"
                )
            if targets.std() < MIN_RELATIVE_SPREAD * np.abs(targets).max():
                raise InputError(
                    f"the target hardly moves from {targets.mean():g}, and a model's float32 output could not "
                    "follow it; subtract that constant from it"
                )

    def network(self, genome: Genome, dataset: Dataset) -> Network:
        network = build_body(self.front_end(genome, dataset), genome)
        linear(network, 1)
        return network

    def graph(self, network: Network, parameters: Parameters, dataset: Dataset) -> Graph:
        return _regression_graph(network, parameters, dataset)

    def lesson(self, job: TrainingJob, network: Network, dataset: Dataset, random: np.random.Generator) -> Lesson:
        return RegressionLesson(job, network, dataset, random)

    def options_for(self, graph: Graph) -> DataOptions:
        require(len(graph.outputs) == 1 and graph.outputs[0].size == 1, MISFIT)
        return DataOptions(model_form=input_form(graph))

    def score(self, answers: Answers, dataset: Dataset) -> Score:
        score, targets, predictions = error_score(answers), answers.targets, answers.outputs.ravel()
        pairs = np.stack([targets, predictions], axis=1)[:: 1 + len(targets) // MAX_PLOTTED]
        worst = [
            {
                "file": answers.origins.recordings[places[0]],
                "target": float(targets[places[0]]),
                "answer": float(predictions[places].mean()),
            }
            for places in answers.worst_recordings(np.abs(predictions - targets))
        ]
        details = {"examples": len(targets), "true_and_predicted": pairs.tolist(), "wrong_files": worst}
        return replace(score, figures=score.figures | details)

    def places(self, figures: Figures) -> list[Listing]:
        worst = figures.get("wrong_files", [])[:SHOWN_FILES]
        rows = [[each["file"], f"{each['target']:.5g}", f"{each['answer']:.5g}"] for each in worst]
        return [Listing(title="The worst mistakes", headings=["File", "Target", "Answer"], rows=rows)] if rows else []

    def predictor(self, graph: Graph) -> Predictor:
        model = ExampleModel(graph, cached=True)

        def answer(reader: Reader, name: str) -> Answer:
            value = model.mean_output(reader, name).item()
            return Answer(figures={"value": value}, words=f"{value:.7g}")

        return answer

    def verdict(self, figures: Figures) -> str:
        interval = interval_words(figures["confidence_interval"], ".3g")
        return (
            f"RMSE {figures['rmse']:.4g} ({interval}), mean absolute error {figures['mae']:.4g}, "
            f"R² {_r2_words(figures)} on {figures['examples']:,} examples"
        )

    def cards(self, part: str, figures: Figures) -> list[Card]:
        interval = interval_words(figures["confidence_interval"], ".3g")
        return [
            Card(title=f"{part} RMSE", value=f"{figures['rmse']:.4g}", note=interval),
            Card(title=f"{part} R²", value=_r2_words(figures), note=f"mean absolute error {figures['mae']:.4g}"),
        ]

    def charts(self, figures: Figures) -> dict[str, Chart]:
        rows = [{"true": true, "predicted": predicted} for true, predicted in figures["true_and_predicted"]]
        x = axis("true", "True value", scale=ROOMY)
        tips = [tip("true", "True value", ".5~g"), tip("predicted", "Prediction", ".5~g")]
        points = {
            "mark": {"type": "circle", "color": BLUE, "opacity": 0.5},
            "encoding": {"x": x, "y": axis("predicted", "Prediction", scale=ROOMY), "tooltip": tips},
            "params": zoom("zoom"),
        }
        diagonal = {"mark": {"type": "line", "color": GREY}, "encoding": {"x": x, "y": axis("true", "Prediction")}}
        return {
            "predictions": chart("Predictions on the test part", rows, layer=[points, diagonal], width=360, height=360)
        }


def _number(word: str) -> float:
    try:
        number = float(word)
    except ValueError:
        number = math.nan
    if not abs(number) < MAX_TARGET:
        raise InputError(f"a regression needs a number as each folder's name or each value of y, and one is {word!r}")
    return number


def _r2_words(figures: Figures) -> str:
    return "n/a" if figures["r2"] is None else f"{figures['r2']:.3f}"
