"""The commands of docs/walkthrough.md, with a tune in place of the word."""

import os
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from tests.microphone import listen_in_renode
from tests.support import ROOT
from tests.test_detection import RATE_HZ, SPACE, TUNES, chatter, hiss, notes, stream_with

pytestmark = pytest.mark.xdist_group("walkthrough")

PAGE = (ROOT / "docs" / "walkthrough.md").read_text(encoding="utf-8")
COMMANDS = [line for block in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL) for line in block.splitlines()]
BRIEF_SEARCH = "--candidates 1 --config brief.toml"  # in place of --minutes
BRIEF_SETTINGS = """
space = "space.toml"
workers = 1
training = { epochs = 4 }
evolution = { finalists = 0 }
"""
TRIAL, ENDS_S = stream_with(["rise", "rise"], np.random.default_rng(2))


def record(folder):
    random = np.random.default_rng(0)
    for name in ("hello", "other"):
        (folder / "recordings" / name).mkdir(parents=True)
    for person in ("ann", "bob", "cat", "dan", "eve", "fay", "gus"):
        for index in range(3):
            take = [hiss(random.uniform(0.2, 1), random), notes(TUNES["rise"], random), hiss(0.5, random)]
            soundfile.write(folder / f"recordings/hello/user_{person}_{index}.wav", np.concatenate(take), RATE_HZ)
    soundfile.write(folder / "recordings/other/room.flac", chatter(120, random), RATE_HZ)
    soundfile.write(folder / "trial.wav", TRIAL, RATE_HZ)
    (folder / "trial.txt").write_text("".join(f"{end_s - 0.6}\t{end_s}\thello\n" for end_s in ENDS_S))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walk")
    record(folder)
    (folder / "space.toml").write_text(SPACE)
    (folder / "brief.toml").write_text(BRIEF_SETTINGS)
    return folder


@pytest.fixture(scope="module")
def printed(folder):
    """By each of evoboard's commands. They keep to the virtual board, even if a real one is attached."""
    outputs = {}
    for line in COMMANDS:
        program, name, *arguments = shlex.split(re.sub(r"--minutes \d+", BRIEF_SEARCH, line))
        if program == "evoboard":
            board = ["--board", "virtual"] if name in ("evolve", "bench") else []
            result = subprocess.run(
                [sys.executable, "-m", "host", name, *arguments, *board],
                cwd=folder,
                env=os.environ | {"PYTHONPATH": str(ROOT)},
                capture_output=True,
                text=True,
            )
            assert result.returncode == 0, f"{line}\n{result.stderr}"
            outputs[name] = result.stdout
    return outputs


def west_build():
    """The board and the application, from the page's other commands."""
    lines = "\n".join(line for line in COMMANDS if not line.startswith("evoboard "))
    return re.fullmatch(r"west build -b (\S+) -d (\S+) (\S+)\nwest flash -d \2", lines).group(1, 3)


def test_the_walk_leads_to_an_application_with_a_model_that_finds_the_word(folder, printed):
    assert "<img" in (folder / "examples.html").read_text(encoding="utf-8")
    assert "False alarms" in (folder / "runs/hello/report.html").read_text(encoding="utf-8")
    times_s = [float(time_s) for time_s in re.findall(r"hello at ([\d.]+) s", printed["predict"])]
    assert times_s == pytest.approx(ENDS_S, abs=0.35)
    assert ": 0.0% of 2 events missed" in printed["evaluate"] and "; 0 false alarms" in printed["evaluate"]
    assert "outputs match" in printed["bench"]
    board, application = west_build()
    assert "model_listen(" in (folder / application / "main.c").read_text()
    wiring = (folder / application / "boards" / f"{board.replace('/', '_')}.overlay").read_text()
    assert re.findall(r"PDM_(?:CLK|DIN), (\d), (\d+)", wiring) == re.findall(r"\bP(\d)\.(\d\d)\b", PAGE)


def test_the_application_builds_and_hears_the_word_in_renode(folder, printed):
    _, application = west_build()
    heard = listen_in_renode((folder / application).parent, (TRIAL * 32768).astype(np.int16))
    assert heard == [("hello", pytest.approx(end_s, abs=0.35)) for end_s in ENDS_S]
