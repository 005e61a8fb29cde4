"""Measures a search's candidates on a board."""

from dataclasses import dataclass

from codegen.graph import require
from codegen.tflite_writer import serialise_graph
from host.board.connection import Board
from host.data.dataset import Dataset
from host.measuring.deployment import deploy
from host.measuring.result import Measurement
from host.measuring.session import measure
from host.space.blocks import build_network
from host.space.genome import Genome
from host.training.quantisation import quantised_graph, untrained_parameters


@dataclass(frozen=True)
class BoardMeter:
    board: Board
    engine: str
    dataset: Dataset

    def screen(self, genome: Genome) -> Measurement:
        network = build_network(genome, self.dataset.clip_seconds, len(self.dataset.labels))
        model = serialise_graph(quantised_graph(network, untrained_parameters(network), self.dataset))
        return measure(self.board, deploy(model, self.engine, self.board.runner.identity), thorough=False)

    def confirm(self, model: bytes) -> Measurement:
        result = measure(self.board, deploy(model, self.engine, self.board.runner.identity))
        require(result.matches_reference, f"its outputs on the board differ from {result.reference}")
        return result
