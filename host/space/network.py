"""A network as a list of layers, which both Keras and the .tflite writer can follow."""

from dataclasses import dataclass, field
from typing import Literal

from codegen.audio_front_end import AudioFrontEnd

Shape = tuple[int, int, int]  # time, frequency, channels
Pair = tuple[int, int]
Kind = Literal["input", "reshape", "convolution", "depthwise", "add", "mean", "maximum", "dense"]


@dataclass(frozen=True)
class Layer:
    kind: Kind
    sources: tuple[int, ...]
    shape: Shape
    gene: int  # the position of the gene that it belongs to
    kernel: Pair = (1, 1)
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    relu: bool = False


@dataclass
class Network:
    """Convolutions pad to the same size, and are followed by batch normalisation."""

    front_end: AudioFrontEnd
    input_samples: int
    layers: list[Layer] = field(default_factory=list)
    current_gene: int = 0

    @property
    def last(self) -> int:
        return len(self.layers) - 1

    @property
    def shape(self) -> Shape:
        return self.layers[-1].shape

    def append(self, kind: Kind, shape: Shape, *, relu: bool = False, also_from: tuple[int, ...] = ()) -> None:
        sources = (self.last, *also_from) if self.layers else ()
        self.layers.append(Layer(kind, sources, shape, self.current_gene, relu=relu))

    def convolve(
        self,
        channels: int | None,
        kernel: Pair = (1, 1),
        stride: Pair = (1, 1),
        dilation: Pair = (1, 1),
        *,
        relu: bool = True,
        source: int | None = None,
    ) -> None:
        """Without `channels`, the convolution is depthwise."""
        source = self.last if source is None else source
        time, frequency, depth = self.layers[source].shape
        shape = (-(-time // stride[0]), -(-frequency // stride[1]), channels or depth)
        kind: Kind = "convolution" if channels else "depthwise"
        self.layers.append(Layer(kind, (source,), shape, self.current_gene, kernel, stride, dilation, relu))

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
