"""Rebuilds the built-in set of synthetic words. Needs the `espeak-ng` program.

python -m tools.synthesise_words
"""

import io
import itertools
import subprocess
import tarfile

import numpy as np
import soundfile
import soxr

from host.data.sources import BUILT_IN
from host.kinds.audio.reading import BASE_RATE_HZ

WORDS = ("go", "no", "stop", "yes")
ACCENTS = ("en-us", "en-gb", "en-gb-scotland", "en-029", "en-gb-x-rp", "en-gb-x-gbclan")
VOICES = (*(f"m{n}" for n in range(1, 9)), *(f"f{n}" for n in range(1, 6)), "klatt", "klatt2", "klatt3", "croak")
VOICES += ("Andy", "Annie", "linda", "paul", "steph", "travis", "grandma")
README = "Synthetic speech, made with eSpeak NG by tools/synthesise_words.py. No person was recorded.\n"


def speak(word: str, voice: str, accent: str, random: np.random.Generator) -> bytes:
    style = ["-v", f"{accent}+{voice}", "-p", str(random.integers(20, 80)), "-s", str(random.integers(110, 220))]
    text = word + str(random.choice([".", "!", "?"]))
    wave = subprocess.run(["espeak-ng", *style, "--stdout", text], capture_output=True, check=True).stdout
    speech, rate_hz = soundfile.read(io.BytesIO(wave))
    speech = soxr.resample(np.trim_zeros(speech), rate_hz, BASE_RATE_HZ)[:BASE_RATE_HZ]
    start = random.integers(BASE_RATE_HZ - len(speech) + 1)
    clip = random.normal(0, 10 ** random.uniform(-2.5, -1.2), BASE_RATE_HZ)
    clip[start : start + len(speech)] += speech / np.abs(speech).max()
    encoded = io.BytesIO()
    level = 10 ** random.uniform(-1.2, -0.2)
    soundfile.write(encoded, level * clip, BASE_RATE_HZ, "OPUS", format="OGG", compression_level=0.98)
    return encoded.getvalue()


def main() -> None:
    random = np.random.default_rng(0)
    files = {"README.md": README.encode()}
    for word, voice, (take, accent) in itertools.product(WORDS, VOICES, enumerate(ACCENTS)):
        files[f"{word}/{voice}_nohash_{take}.ogg"] = speak(word, voice, accent, random)
    with tarfile.open(BUILT_IN, "w:xz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"synthetic_words/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    main()
