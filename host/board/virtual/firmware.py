"""Cross-compiles the runner for the virtual board, once."""

from importlib.util import find_spec
from pathlib import Path

from codegen.rendering import render
from codegen.toolchain import FREESTANDING, build_cortex_m_image, cached_file
from host.board.specs import FIRMWARE, BoardSpec

FLASH_MIRROR_ADDRESS = 0x1000_0000
RAM_ADDRESS = 0x2000_0000


def firmware_image(board: BoardSpec) -> bytes:
    package = find_spec("zcbor")  # not imported: only its C is used
    assert package is not None and package.origin is not None
    zcbor = Path(package.origin).parent
    core, virtual = FIRMWARE / "core", FIRMWARE / "virtual"
    config = render("runner/config.h.j2", board=board, arena_bytes=board.arena_bytes)
    sources = [*sorted(core.glob("*.c")), virtual / "port.c"]
    sources += [zcbor / "src" / f"zcbor_{part}.c" for part in ("common", "decode", "encode")]
    flags = [
        f"-DVIRTUAL_STORE_ADDRESS={board.flash_bytes - board.store_bytes}",
        f"-DVIRTUAL_FLASH_MIRROR={FLASH_MIRROR_ADDRESS}",
        "-Wno-unused-but-set-variable",  # zcbor has one
    ]

    def build(image: Path) -> None:
        image.with_name("runner_config.h").write_text(config, encoding="utf-8")
        includes = [f"-I{folder}" for folder in (image.parent, core, zcbor / "include")]
        image.write_bytes(build_cortex_m_image(sources, virtual / "link.ld", [*flags, *includes]))

    folders = (core, virtual, FREESTANDING, zcbor / "src", zcbor / "include")
    files = [path.read_bytes() for folder in folders for path in sorted(folder.iterdir())]
    return cached_file("runner.bin", [config, *flags, *files], build).read_bytes()
