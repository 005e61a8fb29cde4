"""Runs the compiler and linker of the `ziglang` wheel, and caches what is worth keeping."""

import errno
import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import platformdirs
import ziglang

from codegen.rendering import C_SOURCES

ZIG_FOLDER = Path(ziglang.__file__).parent
FREESTANDING = C_SOURCES / "freestanding"
# Armv7E-M code also runs on the Cortex-M7 and M33.
CORTEX_M4 = (
    *("-target", "thumbv7em-none-eabihf", "-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", "-ffreestanding"),
    *("-fomit-frame-pointer", "-ffunction-sections", "-fno-unwind-tables", "-fno-math-errno", "-nostdinc"),
    *("-isystem", str(ZIG_FOLDER / "lib" / "include"), "-isystem", str(FREESTANDING)),
)
LIBRARY_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")


class ToolchainError(Exception):
    """The compiler or linker failed."""


def c_flags() -> list[str]:
    return [
        "-std=gnu11",
        "-O2",
        "-Wall",
        "-Wextra",
        "-ffp-contract=off",
        *os.environ.get("EVOBOARD_CFLAGS", "").split(),
    ]


def cache_folder() -> Path:
    folder = Path(os.environ.get("EVOBOARD_CACHE") or platformdirs.user_cache_dir("evoboard"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cached_file(name: str, ingredients: Iterable[str | bytes], make: Callable[[Path], object]) -> Path:
    """The file that `make` writes. It is named after all that goes into it, so it is never stale."""
    digest = hashlib.sha256(repr((version("ziglang"), c_flags(), CORTEX_M4, *ingredients)).encode())
    path = cache_folder() / f"{digest.hexdigest()[:24]}-{name}"
    checksum = path.with_name(f"{path.name}.sha256")
    with suppress(FileNotFoundError):
        if hashlib.sha256(path.read_bytes()).digest() == checksum.read_bytes():  # a power cut can leave it empty
            return path
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        made, made_checksum = Path(folder, name), Path(folder, checksum.name)
        make(made)
        made_checksum.write_bytes(hashlib.sha256(made.read_bytes()).digest())
        made.replace(path)
        made_checksum.replace(checksum)
    return path


def _zig(*arguments: str | Path, environment: dict[str, str] | None = None) -> None:
    command = [ZIG_FOLDER / "zig", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", env=environment)
    if result.returncode and "nospaceleft" in result.stderr.lower().replace(" ", ""):
        raise OSError(errno.ENOSPC, "the disk is full")
    if result.returncode:
        raise ToolchainError(f"the C toolchain failed:\n{result.stderr[:4000]}")


def build_cortex_m_image(sources: Sequence[Path], linker_script: Path, flags: Sequence[str] = ()) -> bytes:
    """Compiles and links without any C library, and returns the raw memory image."""
    with tempfile.TemporaryDirectory() as folder:
        objects = []
        for source in (*sources, FREESTANDING / "string.c"):
            objects.append(Path(folder, f"{source.stem}.o"))
            _zig("clang", *CORTEX_M4, *c_flags(), *flags, "-c", source, "-o", objects[-1])
        image = Path(folder, "image.bin")
        _zig("ld.lld", "--gc-sections", "--oformat=binary", "-T", linker_script, *objects, "-o", image)
        return image.read_bytes()


def build_host_library(source: str, library: Path, cpu: str = "baseline") -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "library.c")
        path.write_text(source, encoding="utf-8")
        # Linux needs no C library at link time, which saves the seconds Zig takes to build its stubs.
        runtime = ("-nostdlib", "-ffreestanding", "-isystem", ZIG_FOLDER / "lib" / "include")
        _zig(
            *("cc", "-shared", "-s", f"-mcpu={cpu}", "-fno-math-errno", "-fwrapv", *c_flags()),
            *(runtime if sys.platform == "linux" else ()),
            *(path, "-o", library),
            environment=os.environ | {"ZIG_LOCAL_CACHE_DIR": folder},
        )


def cached_host_library(name: str, source: str) -> Path:
    return cached_file(name + LIBRARY_SUFFIX, [source], lambda path: build_host_library(source, path))
