"""Rescaling with one shift for all channels, against the reference on every sum."""

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from codegen.fixed_point import quantise_multiplier
from codegen.kernels.scaling import OutputScaling
from codegen.thumb.rescaler import Rescaler

CHANNELS = 8


def rescaler_for(seed, bits, zero_point, rectifies, reach):
    random = np.random.default_rng(seed)
    multipliers, shifts = np.array([quantise_multiplier(2**power) for power in random.uniform(-10, -6, CHANNELS)]).T
    scaling = OutputScaling(multipliers, shifts, zero_point, zero_point if rectifies else -128, 127)
    bias = random.integers(-30_000, 30_000, CHANNELS)
    return bias, Rescaler.of(scaling, bias, [np.full(CHANNELS, -reach), np.full(CHANNELS, reach)], [bits])


@given(st.integers(0, 2**16), st.integers(6, 11), st.integers(-128, 100), st.booleans(), st.integers(100, 150_000))
def test_every_sum_gives_the_reference_result(seed, bits, zero_point, rectifies, reach):
    bias, rescaler = rescaler_for(seed, bits, zero_point, rectifies, reach)
    assume(rescaler.shared_shift)
    sums, scaling = np.arange(-reach, reach + 1)[:, None], rescaler.scaling
    first, slope, addend, *lowering = rescaler.table.T.astype(np.int64)
    raised = ((sums << bits) + first).astype(np.int32)
    if rescaler.sign_bits:
        addend = addend & ~(raised.view(np.uint32) >> (32 - rescaler.sign_bits)).astype(np.int64)
    high_words = (raised * slope >> 32) + addend - sum(lowering) * (raised < 0)
    ours = (high_words >> rescaler.shared_shift).clip(scaling.low, scaling.high)
    assert np.array_equal(ours, scaling.apply_to_all(sums + bias))


def test_scales_within_a_factor_of_sixteen_nearly_always_share_a_shift():
    rescalers = [rescaler_for(seed, 8, -128, True, 2**20)[1] for seed in range(50)]
    assert sum(rescaler.shared_shift is not None for rescaler in rescalers) >= 48


def test_rounding_away_from_zero_mostly_needs_no_fourth_word():
    rescalers = [rescaler_for(seed, 8, 5, False, 2**17)[1] for seed in range(50)]
    assert sum(rescaler.words == 3 for rescaler in rescalers) >= 25


def test_sums_that_would_overflow_keep_their_own_shifts():
    assert rescaler_for(0, 8, 0, False, 2**23)[1].shared_shift is None
