import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import HealthCheck, settings

from host.board.choice import BoardChoice
from host.board.connection import open_board
from host.board.renode.emulator import find_firmware, find_renode
from host.records.errors import InputError

os.environ["EVOBOARD_CFLAGS"] = "-Werror"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    max_examples=int(os.environ.get("EVOBOARD_TEST_EXAMPLES", 20)),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def virtual_board():
    with open_board(BoardChoice("virtual")) as board:
        yield board


def pytest_addoption(parser):
    parser.addoption("--hardware", nargs="?", const="auto", metavar="PORT", help="also test an attached board")


@pytest.fixture(scope="session")
def firmware():
    """The nRF52840 image, where Renode is there to run it."""
    try:
        find_renode()
        named = os.environ.get("EVOBOARD_FIRMWARE")
        return find_firmware(Path(named) if named else None).resolve()
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def renode_board(firmware):
    with open_board(BoardChoice("renode", firmware=firmware)) as board:
        yield board


@pytest.fixture(scope="session")
def silicon_board(request):
    if not request.config.getoption("--hardware"):
        pytest.skip("--hardware was not given")
    with open_board(BoardChoice(request.config.getoption("--hardware"))) as board:
        assert not board.simulated, "no board is attached"
        yield board


@pytest.fixture(scope="session")
def reference_folder():
    """Real models, recordings and PPK2 data, which are not part of the project."""
    if not os.environ.get("EVOBOARD_REFERENCE"):
        pytest.skip("EVOBOARD_REFERENCE does not name a folder of reference material")
    return Path(os.environ["EVOBOARD_REFERENCE"])


@pytest.fixture
def motions(tmp_path):
    """A folder with two classes of three-column recordings from eight subjects."""
    random = np.random.default_rng(0)
    for label, period in (("slow", 60), ("quick", 9)):
        (tmp_path / "motions" / label).mkdir(parents=True)
        for subject in range(8):
            swing = np.sin(2 * np.pi * np.arange(400) / period)[:, None] + random.normal(0, 0.2, (400, 3))
            path = tmp_path / "motions" / label / f"sub_{subject:02}_trial_1.csv"
            np.savetxt(path, swing * (1, 500, 0.01) + (0, 9000, 0), "%.4f", ",", header="x,y,z", comments="")
    return tmp_path / "motions"


@pytest.fixture
def tones(tmp_path):
    """A folder with two classes of twenty short, noisy tones from ten speakers."""
    random = np.random.default_rng(0)
    for label, pitch_hz in (("high", 1800), ("low", 400)):
        (tmp_path / "tones" / label).mkdir(parents=True)
        for index in range(20):
            phase = 2 * np.pi * pitch_hz * random.uniform(0.9, 1.1) * np.arange(4800) / 16000
            sound = 0.3 * np.sin(phase) + random.normal(0, 0.02, 4800)
            soundfile.write(tmp_path / "tones" / label / f"s{index // 2}_nohash_{index % 2}.wav", sound, 16000)
    return tmp_path / "tones"
