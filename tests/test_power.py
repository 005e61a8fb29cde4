import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from host.board.virtual.profiler import METADATA
from host.power.calibration import Calibration
from host.power.decoder import Decoder
from host.power.samples import SampleFinder, encode_samples
from host.power.windows import WindowIntegrator
from host.records.errors import InputError

NOMINAL = Calibration.parse(METADATA)


def pulse(idle_ma, pulse_ma=6.4 / 3.3 / 0.452, samples=45_200):
    markers = np.repeat([0, 1, 0], [3000, samples, 3000])
    amperes = np.where(markers, pulse_ma, idle_ma) / 1000
    ranges = np.searchsorted([50e-6, 500e-6, 5e-3, 50e-3], amperes)
    codes = amperes / NOMINAL.amperes(np.ones(len(ranges)), ranges, 3300)
    return encode_samples(
        np.rint(codes + np.random.default_rng(0).normal(0, 2, len(codes))).astype(int).clip(0), ranges, markers
    )


def windows_in(stream, piece_bytes=4093):
    integrator = WindowIntegrator(NOMINAL, 3300)
    for start in range(0, len(stream), piece_bytes):
        integrator.feed(stream[start : start + piece_bytes])
    integrator.feed(b"", is_last=True)
    return integrator.windows


@pytest.mark.parametrize("idle_ma", [0.003, 2.0, 9.0])
def test_a_pulse_is_found_by_its_marker_whatever_the_idle_current(idle_ma):
    (window,) = windows_in(pulse(idle_ma))
    assert (window.duration_ms, window.lost_samples) == (pytest.approx(452), 0)
    assert window.energy_mj == pytest.approx(6.4, rel=0.001)


@settings(max_examples=100)
@given(st.integers(0, 3), st.integers(13_000, 30_000), st.integers(1, 200), st.integers(50, 9000))
def test_lost_bytes_are_counted_and_never_become_current(stale_bytes, at, lost_bytes, piece_bytes):
    stream = pulse(2.0, 4.0, 5000)
    (window,) = windows_in(stream[stale_bytes:at] + stream[at + lost_bytes :], piece_bytes)
    assert lost_bytes / 4 <= window.lost_samples <= lost_bytes / 4 + 4
    assert window.duration_ms == pytest.approx(50)
    assert window.energy_mj == pytest.approx(3.3 * 4 * 0.05, rel=0.001)


def test_a_window_without_both_edges_is_not_reported():
    assert windows_in(pulse(1.0)[20_000:]) == windows_in(pulse(1.0)[:20_000]) == []


def test_noise_holds_no_samples():
    assert len(SampleFinder().feed(np.random.default_rng(0).bytes(400_000), is_last=True).codes) == 0


def test_unset_coefficients_take_their_defaults():
    calibration = Calibration.parse("R0: -nan\r\nR1: 0\r\nR2: 11.5\r\nUG0: 0.00\r\nEND\r\n")
    assert calibration.coefficients["R"].tolist() == [1031.64, 101.65, 11.5, 0.94, 0.043]
    assert calibration.coefficients["UG"][0] == 1


@pytest.mark.parametrize(("odd_gain", "gains"), [(1.1, [1.05, 1, 1, 1.1, 1]), (1.2, [1] * 5), (0.5, [1] * 5)])
def test_one_user_gain_out_of_range_resets_them_all(odd_gain, gains):
    assert Calibration.parse(f"R0: 1000\nUG0: 1.05\nUG3: {odd_gain}\nEND\n").coefficients["UG"].tolist() == gains


@pytest.mark.parametrize("piece_bytes", [10, 4093, 100_000])
def test_a_spike_is_left_out_of_the_steady_current_wherever_the_stream_is_cut(piece_bytes):
    words = np.frombuffer(pulse(0.003, 3.3, 5000), "<u4").copy()
    words[4000:4003] = words[4000:4003] & ~np.uint32(0x1FFFF) | 4 << 14 | 780  # 800 mA, in the top range
    (window,) = windows_in(words[2900:8100].tobytes(), piece_bytes)
    assert window.mean_current_ma > 1.015 * 3.3
    assert window.steady_current_ma == pytest.approx(3.3, rel=0.002)


def test_metadata_that_is_cut_short_is_refused():
    with pytest.raises(InputError, match="incomplete"):
        Calibration.parse("Calibrated: 0\nR0: 1003.35\nR1: 10")


@pytest.mark.parametrize("piece_bytes", [1, 7, 2400])
def test_currents_equal_those_of_nordics_application(reference_folder, piece_bytes):
    folder = reference_folder / "data" / "ppk2"
    stream = (folder / "stream_poweron_reconstructed.bin").read_bytes()
    decoder = Decoder(Calibration.parse((folder / "metadata_recent.txt").read_text()), 3300)
    traces = [decoder.feed(stream[at : at + piece_bytes]) for at in range(0, len(stream), piece_bytes)]
    microamperes = 1e6 * np.concatenate([trace.amperes for trace in (*traces, decoder.feed(b"", is_last=True))])
    expected = np.loadtxt(folder / "parsed_poweron.csv", delimiter=",", skiprows=1)[:, 1]
    assert microamperes == pytest.approx(expected, abs=0.001)
