import subprocess
import sys
import zipfile

from codegen.toolchain import cached_file
from tests.support import ROOT, small_model


def test_a_wheel_has_three_packages_and_runs_the_virtual_board(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    packages = {path.name for path in (tmp_path / "site").iterdir() if path.suffix != ".dist-info"}
    assert packages == {"codegen", "evoboard", "host"}
    (tmp_path / "m.tflite").write_bytes(small_model())
    bench = [sys.executable, "-m", "host.bench", tmp_path / "m.tflite", "--board", "virtual"]
    assert "outputs match" in subprocess.check_output(bench, cwd=tmp_path / "site", text=True)


def test_a_damaged_file_in_the_cache_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("EVOBOARD_CACHE", str(tmp_path))
    made = []

    def make(path):
        made.append(path.write_bytes(b"whole"))

    for damage in (b"", b"wholf", b"whole"):
        path = cached_file("image.bin", ["source"], make)
        assert path.read_bytes() == b"whole"
        path.write_bytes(damage)
    cached_file("image.bin", ["source"], make)
    assert len(made) == 3


def test_a_script_without_a_main_guard_runs_once(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os\nfrom host.processes.pool import Helper\n"
        "print('top')\nassert Helper().call(os.getpid) != os.getpid()"
    )
    result = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout, result.stderr) == (0, "top\n", "")
