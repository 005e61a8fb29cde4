"""The paper's spectrogram, from TensorFlow Lite's own operators. Each frame's transform is a matrix product."""

import math

import numpy as np

from codegen.building import Chain, floats, integers


def append_stft(chain: Chain, n_fft: int, hop: int) -> None:
    """Magnitudes, with a periodic Hann window and no padding."""
    frames = _append_framing(chain, n_fft, hop)
    windowed = np.fft.rfft(np.diag(np.hanning(n_fft + 1)[:n_fft])).T
    bins = len(windowed)
    source = chain.last
    squares = []
    for weights in (windowed.real, windowed.imag):
        chain.last = source
        part = chain.add("FULLY_CONNECTED", floats(weights), floats(np.zeros(bins)), output=(frames, bins))
        squares.append(chain.add("MUL", part))
    chain.add("ADD", squares[0])
    chain.add("SQRT")
    chain.reshape(1, frames, bins, 1)


def _append_framing(chain: Chain, n_fft: int, hop: int) -> int:
    """Returns the number of frames. They are gathered in the longest pieces that fit, so the index is small."""
    frames = (chain.last.size - n_fft) // hop + 1
    used = (frames - 1) * hop + n_fft
    piece = math.gcd(n_fft, hop)
    chain.add("STRIDED_SLICE", integers([0, 0]), integers([1, used]), integers([1, 1]), output=(1, used))
    chain.reshape(used // piece, piece)
    index = (hop * np.arange(frames)[:, None] + np.arange(0, n_fft, piece)) // piece
    chain.add("GATHER", integers(index), output=(*index.shape, piece))
    chain.reshape(frames, n_fft)
    return frames
