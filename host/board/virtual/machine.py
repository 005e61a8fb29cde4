"""A simulated chip that runs the runner, seen through the same link as a real one."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import unicorn
from unicorn import arm_const

from host.board.protocol import RestartCause
from host.board.specs import BoardSpec
from host.board.virtual.clock import NO_DEADLINE, Clock
from host.board.virtual.firmware import FLASH_MIRROR_ADDRESS, RAM_ADDRESS, firmware_image

SUPERVISOR_CALL = 2
NEVER_REACHED = 0xFFFF_FFF0
BITS_PER_BYTE_ON_THE_WIRE = 10
ARGUMENTS = [getattr(arm_const, f"UC_ARM_REG_R{number}") for number in range(4)]
READ_WRITE = unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE

Observer = Callable[[float, float, bool], None]  # seconds, milliamperes, marker


class VirtualMachine:
    """A Link. The chip runs only while the host waits for it, so results never depend on the computer's load."""

    def __init__(self, board: BoardSpec) -> None:
        self.board, self.chip = board, board.simulated_chip()
        self.observer: Observer | None = None
        self.elapsed_s = 0.0
        self.page_erases: Counter[int] = Counter()
        image = firmware_image(board)
        self._flash = np.full(board.flash_bytes + 4, 0xFF, np.uint8)
        self._flash[: len(image)] = np.frombuffer(image, np.uint8)
        self._store = self._flash[board.flash_bytes - board.store_bytes : board.flash_bytes]
        self._clock = Clock(self.chip, self._flash, board.flash_bytes)
        self._accounted_cycles = 0.0
        self._to_chip, self._to_host = bytearray(), bytearray()
        self._services = (  # in the order of `enum call` in zephyr_app/virtual/port.c
            self._read,
            self._write,
            self._cycles,
            self._set_marker,
            self._set_quiet,
            self._sleep,
            self._set_deadline,
            self._erase,
            self._program,
            self._code_written,
            self._restart_cause,
        )
        self.reset(RestartCause.POWER_ON)

    def reset(self, cause: RestartCause) -> None:
        self._cause = cause
        self._marker = False
        self._quiet = False
        self._to_chip.clear()
        cpu = self._cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
        cpu.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
        cpu.ctl_set_tcg_buffer_size(32 << 20)  # type: ignore[attr-defined]
        cpu.mem_map_ptr(0, self.board.flash_bytes, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC, self._flash.ctypes.data)
        cpu.mem_map(RAM_ADDRESS, self.chip.ram_bytes, READ_WRITE)
        cpu.hook_add(unicorn.UC_HOOK_INTR, self._on_exception)
        self._clock.attach(cpu, FLASH_MIRROR_ADDRESS)
        stack_top, entry = self._flash[:8].view("<u4").tolist()
        cpu.reg_write(arm_const.UC_ARM_REG_SP, stack_top)
        cpu.reg_write(arm_const.UC_ARM_REG_PC, entry)

    def write(self, content: bytes) -> None:
        self._to_chip += content
        self._spend_on_wire(len(content))

    def read(self, timeout_s: float) -> bytes:
        self._waiting = False
        while not self._waiting:
            self._resume()
        received = bytes(self._to_host)
        self._to_host.clear()
        return received

    def clock_s(self) -> float:
        return self.elapsed_s

    def slow_down(self) -> None:
        """Its wire loses nothing."""

    def close(self) -> None:
        self.observer = None

    def _resume(self) -> None:
        self._new_code: tuple[int, int] | None = None
        try:
            self._cpu.emu_start(self._cpu.reg_read(arm_const.UC_ARM_REG_PC) | 1, NEVER_REACHED)
        except unicorn.UcError:
            self._waiting = False
        self._account_for_cycles()
        if self._new_code:
            address, size_bytes = self._new_code
            self._accept_code(address, size_bytes)
        elif not self._waiting:
            timed_out = self._clock.cycles > self._clock.deadline_cycles
            self.reset(RestartCause.TIMEOUT if timed_out else RestartCause.FAULT)

    def _accept_code(self, address: int, size_bytes: int) -> None:
        # Unicorn stores several times as fast into memory that cannot be executed.
        executable = unicorn.UC_PROT_EXEC if address >= RAM_ADDRESS else 0
        self._cpu.mem_protect(RAM_ADDRESS, self.chip.ram_bytes, READ_WRITE | executable)
        self._cpu.ctl_remove_cache(address, address + size_bytes)
        self._clock.forget_code()

    def _on_exception(self, cpu: unicorn.Uc, number: int, _: object) -> None:
        service, *arguments = (cpu.reg_read(register) for register in ARGUMENTS)
        if number == SUPERVISOR_CALL and service < len(self._services):
            cpu.reg_write(ARGUMENTS[0], self._services[service](*arguments) or 0)
        else:
            cpu.emu_stop()

    def _account_for_cycles(self) -> None:
        running_s = (self._clock.cycles - self._accounted_cycles) / self.board.clock_hz
        self._accounted_cycles = self._clock.cycles
        self._pass_time(running_s, self.chip.active_ma)

    def _spend(self, duration_s: float, current_ma: float) -> None:
        """A wait, after the cycles that were run so far."""
        self._account_for_cycles()
        self._pass_time(duration_s, current_ma)

    def _pass_time(self, duration_s: float, current_ma: float) -> None:
        self.elapsed_s += duration_s
        if self.observer:
            self.observer(duration_s, current_ma, self._marker)

    def _spend_on_wire(self, size_bytes: int) -> None:
        self._spend(size_bytes * BITS_PER_BYTE_ON_THE_WIRE / self.board.baud, self.chip.listening_ma)

    def _read(self, address: int, capacity: int, _: int) -> int:
        content = bytes(self._to_chip[:capacity])
        del self._to_chip[:capacity]
        self._cpu.mem_write(address, content)
        if not content:
            self._waiting = True
            self._cpu.emu_stop()
        return len(content)

    def _write(self, address: int, size_bytes: int, _: int) -> None:
        self._to_host += self._cpu.mem_read(address, size_bytes)
        self._spend_on_wire(size_bytes)

    def _cycles(self, *_: int) -> int:
        return int(self._clock.cycles) % 2**32

    def _set_marker(self, high: int, *_: int) -> None:
        self._account_for_cycles()
        self._marker = bool(high)

    def _set_quiet(self, quiet: int, *_: int) -> None:
        self._quiet = bool(quiet)

    def _sleep(self, duration_ms: int, settling_us: int, _: int) -> None:
        if duration_ms:
            self._spend(duration_ms / 1000, self.chip.asleep_ma if self._quiet else self.chip.listening_ma)
            self._spend(settling_us / 1e6, self.chip.active_ma)

    def _set_deadline(self, duration_ms: int, *_: int) -> None:
        allowed_cycles = duration_ms * self.board.clock_hz // 1000
        self._clock.deadline_cycles = self._clock.cycles + allowed_cycles if duration_ms else NO_DEADLINE

    def _erase(self, offset: int, *_: int) -> int:
        self._store[offset : offset + self.board.page_bytes] = 0xFF
        self.page_erases[offset // self.board.page_bytes] += 1
        self._spend(self.chip.page_erase_ms / 1000, self.chip.active_ma)
        return True

    def _program(self, offset: int, address: int, size_bytes: int) -> int:
        # Programming can only clear bits.
        self._store[offset : offset + size_bytes] &= np.frombuffer(self._cpu.mem_read(address, size_bytes), np.uint8)
        self._spend(size_bytes / 4 * self.chip.word_write_us / 1e6, self.chip.active_ma)
        return True

    def _code_written(self, address: int, size_bytes: int, _: int) -> None:
        self._new_code = address, size_bytes
        self._cpu.emu_stop()

    def _restart_cause(self, *_: int) -> int:
        return self._cause
