"""What each gene adds to a network. A function's parameters are the settings of its gene."""

from collections.abc import Callable

from codegen.audio_front_end import AudioFrontEnd, Kind
from host.space.genome import Genome
from host.space.network import Network

CHEAPER_WHEN_LARGER = ("stride", "frequency_stride", "hop_ms")  # every other setting is cheaper when smaller


def _front_end(kind: Kind, rate: int, window: int, hop_ms: int, bands: int = 0, coefficients: int = 0) -> AudioFrontEnd:
    bands = min(bands, window // 4)  # narrower bands would hold no bin
    return AudioFrontEnd(kind, rate, window, 2 * max(1, round(rate * hop_ms / 2000)), bands, min(coefficients, bands))


def magnitude(sample_rate: int, window: int, hop_ms: int) -> AudioFrontEnd:
    return _front_end("magnitude", sample_rate, window, hop_ms)


def log_mel(sample_rate: int, window: int, hop_ms: int, bands: int) -> AudioFrontEnd:
    return _front_end("log_mel", sample_rate, window, hop_ms, bands)


def mfcc(sample_rate: int, window: int, hop_ms: int, bands: int, coefficients: int) -> AudioFrontEnd:
    return _front_end("mfcc", sample_rate, window, hop_ms, bands, coefficients)


def convolution(net: Network, channels: int, kernel: int, stride: int) -> None:
    net.fold_frequency_into_channels()
    net.convolve(channels, (kernel, 1), (stride, 1))


def separable(net: Network, channels: int, kernel: int, stride: int, dilation: int, skip: int) -> None:
    net.fold_frequency_into_channels()
    entry = net.last
    net.convolve(None, (kernel, 1), (stride, 1), (dilation if stride == 1 else 1, 1), relu=False)
    net.convolve(channels, relu=not skip)
    if skip:
        _join(net, entry, stride)


def inverted_residual(net: Network, channels: int, expansion: int, kernel: int, stride: int) -> None:
    net.fold_frequency_into_channels()
    entry = net.last
    net.convolve(channels * expansion)
    net.convolve(None, (kernel, 1), (stride, 1))
    net.convolve(channels, relu=False)
    if net.shape == net.layers[entry].shape:
        net.append("add", net.shape, also_from=(entry,))


def residual(net: Network, channels: int, kernel: int, stride: int) -> None:
    net.fold_frequency_into_channels()
    entry = net.last
    net.convolve(channels, (kernel, 1), (stride, 1))
    net.convolve(channels, (kernel, 1), relu=False)
    _join(net, entry, stride)


def _join(net: Network, entry: int, stride: int) -> None:
    other = entry
    if net.shape != net.layers[entry].shape:
        other = net.last
        net.convolve(net.shape[2], stride=(stride, 1), relu=False, source=entry)
    net.append("add", net.shape, relu=True, also_from=(other,))


def convolution_2d(net: Network, channels: int, kernel: int, stride: int, frequency_stride: int) -> None:
    net.convolve(channels, (kernel, kernel), (stride, frequency_stride))


def separable_2d(net: Network, channels: int, kernel: int, stride: int) -> None:
    net.convolve(None, (kernel, kernel), (stride, stride), relu=False)
    net.convolve(channels)


def global_average(net: Network) -> None:
    net.append("mean", (1, 1, net.shape[2]))


def global_maximum(net: Network) -> None:
    net.append("maximum", (1, 1, net.shape[2]))


def dense(net: Network, units: int, *, relu: bool = True) -> None:
    time, frequency, channels = net.shape
    if time * frequency > 1:
        net.append("reshape", (1, 1, time * frequency * channels))
    net.append("dense", (1, 1, units), relu=relu)


FRONT_ENDS: dict[str, Callable[..., AudioFrontEnd]] = {"magnitude": magnitude, "log_mel": log_mel, "mfcc": mfcc}
BLOCKS: dict[str, Callable[..., None]] = {
    "convolution": convolution,
    "separable": separable,
    "inverted_residual": inverted_residual,
    "residual": residual,
    "convolution_2d": convolution_2d,
    "separable_2d": separable_2d,
    "global_average": global_average,
    "global_maximum": global_maximum,
    "dense": dense,
}


def build_network(genome: Genome, clip_seconds: float, classes: int) -> Network:
    """The last layer gives a logit for each class."""
    front_end = FRONT_ENDS[genome[0].name](**dict(genome[0].settings))
    net = Network(front_end, max(front_end.window, round(clip_seconds * front_end.sample_rate)))
    net.append("input", (front_end.frames(net.input_samples), front_end.features, 1))
    for net.current_gene, gene in enumerate(genome[1:], start=1):
        BLOCKS[gene.name](net, **dict(gene.settings))
    net.current_gene = len(genome)
    dense(net, classes, relu=False)
    return net
