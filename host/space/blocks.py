"""What each gene adds to a network. A function's parameters are the settings of its gene."""

from collections.abc import Callable

from host.records.genome import Genome
from host.space.front_end import FrontEnd
from host.space.network import Network, Pair

# Every other setting is cheaper when smaller.
CHEAPER_WHEN_LARGER = ("stride", "frequency_stride", "hop_ms", "hop", "pool", "steps_per_call", "frame_ms")
MIN_INSTANCE_VALUES = 32  # of a channel


def convolution(net: Network, channels: int, kernel: int, stride: int) -> None:
    net.fold_frequency_into_channels()
    net.convolve(channels, (kernel, 1), (stride, 1))


def separable(net: Network, channels: int, kernel: int, stride: int, dilation: int, skip: int) -> None:
    net.fold_frequency_into_channels()
    entry = net.last
    net.slide("depthwise", (kernel, 1), (stride, 1), dilation=(dilation if stride == 1 else 1, 1))
    net.convolve(channels, relu=not skip)
    if skip:
        _join(net, entry, (stride, 1))


def stage(net: Network, channels: int, kernel: int, stride: int, repeats: int) -> None:
    """Only its first layer changes the shape, so no shortcut needs weights."""
    separable(net, channels, kernel, stride, dilation=1, skip=0)
    for _ in range(repeats):
        separable(net, channels, kernel, stride=1, dilation=1, skip=1)


def inverted_residual(net: Network, channels: int, expansion: int, kernel: int, stride: int) -> None:
    net.fold_frequency_into_channels()
    inverted_residual_2d(net, channels, expansion, kernel, stride)


def residual(net: Network, channels: int, kernel: int, stride: int) -> None:
    net.fold_frequency_into_channels()
    residual_2d(net, channels, kernel, stride)


def convolution_2d(net: Network, channels: int, kernel: int, stride: int, frequency_stride: int) -> None:
    net.convolve(channels, net.square(kernel), (stride, frequency_stride))


def square_convolution(net: Network, channels: int, kernel: int, stride: int) -> None:
    net.convolve(channels, net.square(kernel), net.square(stride))


def separable_2d(net: Network, channels: int, kernel: int, stride: int) -> None:
    net.slide("depthwise", net.square(kernel), net.square(stride))
    net.convolve(channels)


def inverted_residual_2d(net: Network, channels: int, expansion: int, kernel: int, stride: int) -> None:
    entry = net.last
    net.convolve(channels * expansion)
    net.slide("depthwise", net.square(kernel), net.square(stride), normalised=True, relu=True)
    net.convolve(channels, relu=False)
    if net.shape == net.layers[entry].shape:
        net.append("add", net.shape, also_from=(entry,))


def residual_2d(net: Network, channels: int, kernel: int, stride: int) -> None:
    entry, strides = net.last, net.square(stride)
    net.convolve(channels, net.square(kernel), strides)
    net.convolve(channels, net.square(kernel), relu=False)
    _join(net, entry, strides)


def _join(net: Network, entry: int, stride: Pair) -> None:
    other = entry
    if net.shape != net.layers[entry].shape:
        other = net.last
        net.convolve(net.shape[2], stride=stride, relu=False, source=entry)
    net.append("add", net.shape, relu=True, also_from=(other,))


def plain_convolution(net: Network, channels: int, kernel: int, stride: int) -> None:
    net.slide("convolution", net.square(kernel), net.square(stride), channels)


def plain_depthwise(net: Network, kernel: int, stride: int) -> None:
    net.slide("depthwise", net.square(kernel), net.square(stride))


def max_pool(net: Network, pool: int) -> None:
    net.slide("max_pool", net.square(pool), net.square(pool))


def average_pool(net: Network, pool: int) -> None:
    net.slide("average_pool", net.square(pool), net.square(pool))


def batch_norm(net: Network) -> None:
    """It folds into the weights before it, or else into a gain for each channel."""
    if not net.weight_shape(net.layers[-1]) or net.layers[-1].relu:
        net.slide("depthwise")
    net.amend(normalised=True)


def instance_norm(net: Network) -> None:
    """Where that would erase the example, it normalises by batch instead.

    A few values have nothing left once their own mean and spread are gone, and nor has an average of linear layers.
    """
    later = [gene.name for gene in net.genome[net.current_gene + 1 :]]
    if net.shape[0] * net.shape[1] < MIN_INSTANCE_VALUES or not {*later} & {"relu", "max_pool", "global_maximum"}:
        batch_norm(net)
        return
    net.append("standardise", net.shape)
    net.slide("depthwise")


def relu(net: Network) -> None:
    if net.layers[-1].kind in ("input", "reshape", "mean", "maximum", "dropout"):  # these fuse no activation
        net.slide("max_pool")
    net.amend(relu=True)


def global_average(net: Network) -> None:
    net.append("mean", (1, 1, net.shape[2]))


def global_maximum(net: Network) -> None:
    net.append("maximum", (1, 1, net.shape[2]))


def flatten(net: Network) -> None:
    time, frequency, channels = net.shape
    if time * frequency > 1:
        net.append("reshape", (1, 1, time * frequency * channels))


def each_step(net: Network, steps_per_call: int, smoothing: int) -> None:
    """A detector's neck, which keeps every step. Its task reads the settings."""
    net.fold_frequency_into_channels()


def linear(net: Network, units: int) -> None:
    flatten(net)
    net.append("dense", (1, 1, units))


def dense(net: Network, units: int) -> None:
    linear(net, units)
    net.amend(normalised=True, relu=True)


def dropout(net: Network, percent: int) -> None:
    net.append("dropout", net.shape, dropped_share=percent / 100)


_TEMPORAL = (convolution, separable, stage, inverted_residual, residual)
_PLANAR = (convolution_2d, square_convolution, separable_2d, inverted_residual_2d, residual_2d)
_SINGLE = (plain_convolution, plain_depthwise, max_pool, average_pool, batch_norm, instance_norm, relu)
_NECKS = (global_average, global_maximum, flatten, each_step)
STREAM_NECK = each_step.__name__
WHOLE_EXAMPLE_GENES = tuple(
    block.__name__
    for block in (global_average, global_maximum, flatten, linear, dense, instance_norm, max_pool, average_pool, relu)
)
NECKS = tuple(block.__name__ for block in _NECKS)  # one of them parts a genome's body from its head
BLOCKS: dict[str, Callable[..., None]] = {
    block.__name__: block for block in (*_TEMPORAL, *_PLANAR, *_SINGLE, *_NECKS, linear, dense, dropout)
}


def build_body(front_end: FrontEnd, genome: Genome, *, is_causal: bool = False) -> Network:
    """The layers of every gene. A task then adds its own last ones."""
    net = Network(front_end, genome, is_causal=is_causal)
    net.append("input", front_end.shape)
    for position in range(1, len(genome)):
        net.current_gene = position
        gene = genome[position]
        BLOCKS[gene.name](net, **dict(gene.settings))
    net.current_gene = len(genome)
    return net
