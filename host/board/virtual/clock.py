"""Counts the cycles of code that runs in Unicorn: core timings, the instruction cache and flash waits."""

import ctypes
import math
from ctypes import c_double, c_float, c_int16, c_uint16, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import unicorn
from unicorn import arm_const
from unicorn.unicorn_py3.unicorn import uclib

from codegen.toolchain import cached_host_library
from host.board.specs import Simulation
from host.board.virtual.alignment import MAX_BASES, Place, unaligned_cycles
from host.board.virtual.timing import block_cycles, disassemble

NO_DEADLINE = math.inf
PRICED_BLOCKS = 1 << 16
MAX_POINTERS = 6


class Base(ctypes.Structure):
    _fields_ = (("register_number", c_uint16), ("word_offset", c_int16))


class Pointer(ctypes.Structure):
    _fields_ = (("bases", Base * MAX_BASES), ("extra_cycles", c_uint16 * 4))


class PricedBlock(ctypes.Structure):
    _fields_ = (
        ("address", c_uint32),
        ("size", c_uint32),
        ("cycles", c_float),
        ("pointer_count", c_uint32),
        ("pointers", Pointer * MAX_POINTERS),
    )


PriceFunction = ctypes.CFUNCTYPE(None, ctypes.POINTER(PricedBlock))


class Clock(ctypes.Structure):
    _fields_ = (
        ("cycles", c_double),
        ("deadline_cycles", c_double),
        ("refill_cycles", c_double),
        ("miss_cycles", c_double),
        ("read_cycles", c_double),
        ("price", PriceFunction),
        ("stop", c_void_p),
        ("read_register", c_void_p),
        ("read_memory", c_void_p),
        ("flash", c_void_p),
        ("blocks", c_void_p),
        ("cache_tags", c_void_p),
        ("block_mask", c_uint32),
        ("line_mask", c_uint32),
        ("line_bits", c_uint32),
        ("flash_bytes", c_uint32),
        ("fall_through_address", c_uint32),
    )

    def __init__(self, chip: Simulation, flash: np.ndarray, flash_bytes: int) -> None:
        """`flash` must extend a word past `flash_bytes`."""
        self._blocks = np.zeros((PRICED_BLOCKS, ctypes.sizeof(PricedBlock) // 4), np.uint32)
        self._cache_tags = np.zeros(chip.cache_bytes // chip.cache_line_bytes, np.uint32)
        source = Path(__file__).with_name("hooks.c").read_text(encoding="utf-8")
        self._hooks = ctypes.CDLL(str(cached_host_library("hooks", source)))
        super().__init__(
            stop=ctypes.cast(uclib.uc_emu_stop, c_void_p),
            read_register=ctypes.cast(uclib.uc_reg_read, c_void_p),
            read_memory=ctypes.cast(uclib.uc_mem_read, c_void_p),
            flash=flash.ctypes.data,
            blocks=self._blocks.ctypes.data,
            cache_tags=self._cache_tags.ctypes.data,
            block_mask=PRICED_BLOCKS - 1,
            line_mask=len(self._cache_tags) - 1,
            line_bits=chip.cache_line_bytes.bit_length() - 1,
            flash_bytes=flash_bytes,
            refill_cycles=chip.branch_refill_cycles,
            miss_cycles=chip.cache_miss_wait_cycles,
            read_cycles=chip.flash_read_wait_cycles,
        )

    def attach(self, cpu: unicorn.Uc, mirror_address: int) -> None:
        """Also maps flash at `mirror_address`, where each read is charged its wait states."""

        def price(pointer: Any) -> None:
            block = pointer.contents
            self._price(block, bytes(cpu.mem_read(block.address, block.size)))

        self.price = PriceFunction(price)
        self.deadline_cycles = NO_DEADLINE
        self.forget_code()
        # Unicorn's Python classes take only Python callbacks, so these go to its C interface.
        enter_block = ctypes.cast(self._hooks.enter_block, c_void_p)
        read_flash = ctypes.cast(self._hooks.read_flash, c_void_p)
        state, handle = ctypes.byref(self), ctypes.byref(ctypes.c_size_t())
        first, last = c_uint64(1), c_uint64(0)  # an empty range stands for every address
        for status in (
            uclib.uc_hook_add(cpu._uch, handle, unicorn.UC_HOOK_BLOCK, enter_block, state, first, last),
            uclib.uc_mmio_map(cpu._uch, mirror_address, self.flash_bytes, read_flash, state, None, None),
        ):
            if status:
                raise unicorn.UcError(status)

    def forget_code(self) -> None:
        self._blocks[:, 0] = 0  # the addresses
        self._cache_tags[:] = 0

    def _price(self, block: PricedBlock, code: bytes) -> None:
        lines = disassemble(code)
        block.cycles = block_cycles(lines, self.read_cycles if block.address < self.flash_bytes else 0)
        costliest = sorted(unaligned_cycles(lines).items(), key=lambda entry: -sum(entry[1]))[:MAX_POINTERS]
        block.pointer_count = len(costliest)
        for pointer, (bases, extra_cycles) in zip(block.pointers, costliest, strict=False):
            pointer.bases[: len(bases)] = [_base(place) for place in bases]
            pointer.extra_cycles[:] = extra_cycles


def _base(place: Place) -> Base:
    if isinstance(place, int):
        return Base(register_number=arm_const.UC_ARM_REG_SP, word_offset=place)
    return Base(register_number=getattr(arm_const, f"UC_ARM_REG_{place.upper()}"), word_offset=-1)
