"""A network as a list of layers, which both the trainer and the .tflite writer can follow."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from host.records.genome import Genome
from host.space.front_end import FrontEnd

Shape = tuple[int, int, int]  # time, frequency, channels; or height, width, channels
Pair = tuple[int, int]
EPSILON = 1e-3  # added to a variance
SLIDING_KINDS = ("convolution", "depthwise", "max_pool", "average_pool")
Kind = Literal[
    "input", "reshape", "convolution", "depthwise", "dense", "max_pool", "average_pool", "mean", "maximum",
    "add", "standardise", "dropout",
]  # fmt: skip


@dataclass(frozen=True)
class Layer:
    kind: Kind
    sources: tuple[int, ...]
    shape: Shape
    gene: int  # the position of the gene that it belongs to
    kernel: Pair = (1, 1)
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    normalised: bool = False  # by batch, in place of a bias
    relu: bool = False
    dropped_share: float = 0.0

    def causal_padding(self, frequencies: int) -> tuple[int, Pair]:
        """The rows of the past that it reads, and the padding below and above its input's frequencies."""
        past = max(0, (self.kernel[0] - 1) * self.dilation[0] + 1 - self.stride[0])
        across = max(0, (self.shape[1] - 1) * self.stride[1] + self.kernel[1] - frequencies)
        return past, (across // 2, across - across // 2)


@dataclass
class Network:
    """Convolutions and pools pad to the same size. In a causal one, all padding along time is the past."""

    front_end: FrontEnd
    genome: Genome
    layers: list[Layer] = field(default_factory=list)
    current_gene: int = 0
    is_causal: bool = False

    @property
    def last(self) -> int:
        return len(self.layers) - 1

    @property
    def shape(self) -> Shape:
        return self.layers[-1].shape

    @property
    def reach_frames(self) -> int:
        """How many frames an output depends on, apart from pooling over them all."""
        reaches, strides = [1], [1]
        for layer in self.layers[1:]:
            stride = strides[layer.sources[0]]
            reach = max(reaches[source] for source in layer.sources)
            reaches.append(reach + (layer.kernel[0] - 1) * layer.dilation[0] * stride)
            strides.append(stride * layer.stride[0])
        return reaches[-1]

    def append(self, kind: Kind, shape: Shape, *, also_from: tuple[int, ...] = (), **details: Any) -> None:
        sources = (self.last, *also_from) if self.layers else ()
        self.layers.append(Layer(kind, sources, shape, self.current_gene, **details))

    def slide(
        self,
        kind: Kind,
        kernel: Pair = (1, 1),
        stride: Pair = (1, 1),
        channels: int | None = None,
        source: int | None = None,
        **details: Any,
    ) -> None:
        source = self.last if source is None else source
        time, frequency, depth = self.layers[source].shape
        shape = (-(-time // stride[0]), -(-frequency // stride[1]), channels or depth)
        self.layers.append(Layer(kind, (source,), shape, self.current_gene, kernel, stride, **details))

    def convolve(self, channels: int, kernel: Pair = (1, 1), stride: Pair = (1, 1), **details: Any) -> None:
        """With normalisation and a ReLU, unless `details` say otherwise."""
        self.slide("convolution", kernel, stride, channels, **{"normalised": True, "relu": True} | details)

    def amend(self, **details: Any) -> None:
        self.layers[-1] = replace(self.layers[-1], **details)

    def square(self, size: int) -> Pair:
        """Along time alone where there is no second axis."""
        return size, size if self.shape[1] > 1 else 1

    def fold_frequency_into_channels(self) -> None:
        time, frequency, channels = self.shape
        if frequency > 1:
            self.append("reshape", (time, 1, frequency * channels))

    def weight_shape(self, layer: Layer) -> tuple[int, ...] | None:
        """Height, width, inputs and outputs."""
        if layer.kind not in ("convolution", "depthwise", "dense"):
            return None
        inputs = 1 if layer.kind == "depthwise" else self.layers[layer.sources[0]].shape[2]
        return (*layer.kernel, inputs, layer.shape[2])
