"""Counts the cycles of code that runs in Unicorn: core timings, the instruction cache and flash waits."""

import ctypes
from ctypes import c_uint32, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import unicorn
from unicorn.unicorn_py3.unicorn import uclib

from codegen.toolchain import cached_host_library
from host.board.specs import Simulation
from host.board.virtual.timing import REFILL_CYCLES, block_cycles

NO_DEADLINE = 2**64 - 1
PRICED_BLOCKS = 1 << 16
PriceFunction = ctypes.CFUNCTYPE(c_uint32, c_uint32, c_uint32)


class Clock(ctypes.Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("cycles", "deadline_cycles")),
        ("price", PriceFunction),
        *((name, c_void_p) for name in ("stop", "flash", "blocks", "cache_tags")),
        *((name, c_uint32) for name in ("block_mask", "line_mask", "line_bits", "flash_bytes")),
        *((name, c_uint32) for name in ("refill_cycles", "miss_cycles", "read_cycles", "fall_through_address")),
    )

    def __init__(self, chip: Simulation, flash: np.ndarray, flash_bytes: int) -> None:
        """`flash` must extend a word past `flash_bytes`."""
        self._blocks = np.zeros((PRICED_BLOCKS, 3), np.uint32)
        self._cache_tags = np.zeros(chip.cache_bytes // chip.cache_line_bytes, np.uint32)
        source = Path(__file__).with_name("hooks.c").read_text(encoding="utf-8")
        self._hooks = ctypes.CDLL(str(cached_host_library("hooks", source)))
        super().__init__(
            stop=ctypes.cast(uclib.uc_emu_stop, c_void_p),
            flash=flash.ctypes.data,
            blocks=self._blocks.ctypes.data,
            cache_tags=self._cache_tags.ctypes.data,
            block_mask=PRICED_BLOCKS - 1,
            line_mask=len(self._cache_tags) - 1,
            line_bits=chip.cache_line_bytes.bit_length() - 1,
            flash_bytes=flash_bytes,
            refill_cycles=REFILL_CYCLES,
            miss_cycles=chip.cache_miss_wait_cycles,
            read_cycles=chip.flash_read_wait_cycles,
        )

    def attach(self, cpu: unicorn.Uc, mirror_address: int) -> None:
        """Also maps flash at `mirror_address`, where each read is charged its wait states."""

        def price(address: int, size_bytes: int) -> int:
            wait_cycles = self.read_cycles if address < self.flash_bytes else 0
            return block_cycles(bytes(cpu.mem_read(address, size_bytes)), wait_cycles)

        self.price, self.deadline_cycles = PriceFunction(price), NO_DEADLINE
        self.forget_code()
        # Unicorn's Python classes take only Python callbacks, so these go to its C interface.
        enter_block, read_flash = (ctypes.cast(f, c_void_p) for f in (self._hooks.enter_block, self._hooks.read_flash))
        state, handle, everywhere = ctypes.byref(self), ctypes.c_size_t(), (c_uint64(1), c_uint64(0))
        for status in (
            uclib.uc_hook_add(cpu._uch, ctypes.byref(handle), unicorn.UC_HOOK_BLOCK, enter_block, state, *everywhere),
            uclib.uc_mmio_map(cpu._uch, mirror_address, self.flash_bytes, read_flash, state, None, None),
        ):
            if status:
                raise unicorn.UcError(status)

    def forget_code(self) -> None:
        self._blocks[:] = 0
        self._cache_tags[:] = 0
