"""The audio front end as one routine, so that its speed depends on no compiler. `csrc/audio.h` defines its results."""

from collections.abc import Mapping

import numpy as np

from codegen.thumb.assembly import REGISTERS, Routine, Value, address, op
from codegen.thumb.fft import SHIFT, SOURCE, TABLE, TARGET, Fft

PARAMETERS = ("const int16_t *samples", "int8_t *output", "const uint32_t *table", "void *scratch")
SCAN_WORDS = 8
# Those of `audio_level`.
PER_OCTAVE_Q6, WINDOW_LOSS, MIDDLE = 7706, 362, -22 * 16 - 8
SILENT_ZEROS = 128  # leading zeros that give the lowest level, whatever the frame's shift
SLOPE, OFFSET, COUNTER = "r10", "r11", "r12"
TOTAL, RISING, WEIGHTS, STEPS, JUMP = "r3", "r6", "r7", "r8", "r9"
PAIR_CODE_BYTES, ODD_END_CODE_BYTES = 18, 14


class AudioRoutine:
    def __init__(self, sizes: Mapping[str, int], tables: Mapping[str, np.ndarray]) -> None:
        self.sizes, self.tables = sizes, tables
        self.routine = routine = Routine("audio", PARAMETERS)
        taper, twiddles = (tables[name].ravel().view(np.uint32).tolist() for name in ("taper", "twiddles"))
        self.fft = Fft(routine, taper, twiddles)
        self.samples, self.output, self.start, self.scratch = (routine.slot() for _ in PARAMETERS)
        self.shift, self.shared_changes = routine.slot(), routine.slot()
        for register, slot in zip(REGISTERS, (self.samples, self.output, self.start, self.scratch), strict=False):
            routine.emit(f"str {register}, {slot}")
        if self._shared_words:
            routine.emit("movs r1, #0")
            self._scan(self._shared_words, "r1")
            routine.emit(f"str r1, {self.shared_changes}")
        with routine.repeat(sizes["frames"], "r0", on_stack=True):
            self._frame()

    @property
    def table(self) -> np.ndarray:
        return np.array(self.fft.table, np.uint32)

    @property
    def _shared_words(self) -> int:
        """Samples that a frame has in common with the next, and with no other, are searched for their peak once."""
        window, hop = self.sizes["window"], self.sizes["hop"]
        return (window - hop) // 2 if hop < window <= 2 * hop else 0

    def _frame(self) -> None:
        routine, fft = self.routine, self.fft
        self._find_shift()
        routine.emit(f"ldr {SOURCE}, {self.samples}", f"ldr {TARGET}, {self.scratch}", f"ldr {TABLE}, {self.start}")
        routine.emit(f"mov r4, {SOURCE}")
        routine.advance("r4", 2 * self.sizes["hop"])
        routine.emit(f"str r4, {self.samples}")
        fft.first_pass()
        here, there = 0, 4 * (fft.size + 1)
        for run in fft.runs[1:]:
            self._point(SOURCE, here)
            self._point(TARGET, there)
            fft.later_pass(run)
            here, there = there, here
        self._point(SOURCE, here)
        fft.last_pass()
        if self.sizes["coefficients"]:
            self._point(TARGET, there)
        else:
            routine.emit(f"ldr {TARGET}, {self.output}")
        self._prepare_levels()
        if self.sizes["bands"]:
            self._mel_bands(here)
        else:
            self._point(SOURCE, here)
            with routine.repeat(fft.size + 1, COUNTER):
                routine.emit(f"ldr r4, [{SOURCE}], #4")
                self._store_level()
        if self.sizes["coefficients"]:
            self._cosine_transform(there)
        routine.emit(f"str {TARGET}, {self.output}")

    def _point(self, register: str, scratch_offset_bytes: int) -> None:
        self.routine.emit(f"ldr {register}, {self.scratch}")
        self.routine.advance(register, scratch_offset_bytes)

    def _find_shift(self) -> None:
        routine, shared = self.routine, self._shared_words
        routine.emit(f"ldr {SOURCE}, {self.samples}", f"ldr r1, {self.shared_changes}" if shared else "movs r1, #0")
        routine.advance(SOURCE, 4 * shared)
        self._scan(self.fft.size - 2 * shared, "r1")
        if shared:
            routine.emit("movs r2, #0")
            self._scan(shared, "r2")
            routine.emit(f"str r2, {self.shared_changes}", "orrs r1, r2")
        routine.emit("orr r1, r1, r1, lsl #16", "orr r1, r1, #0x10000", f"clz {SHIFT}, r1")
        routine.emit(f"str {SHIFT}, {self.shift}")

    def _scan(self, words: int, changes: str) -> None:
        """Gathers the bits that differ from the one below them."""

        def batch(count: int) -> None:
            registers = REGISTERS[3 : 3 + count]
            self.routine.emit(f"ldmia {SOURCE}!, {{ {', '.join(registers)} }}")
            for register in registers:
                self.routine.emit(f"eor r3, {register}, {register}, lsl #1", f"orrs {changes}, r3")

        rounds, rest = divmod(words, SCAN_WORDS)
        if rounds:
            with self.routine.repeat(rounds, COUNTER):
                batch(SCAN_WORDS)
        if rest:
            batch(rest)

    def _prepare_levels(self) -> None:
        routine, halvings = self.routine, 1 + 2 * len(self.fft.runs)
        routine.emit(f"ldr r4, {self.shift}")
        routine.set(SLOPE, PER_OCTAVE_Q6)
        routine.set(OFFSET, (2 * (halvings - 15) + 31) * 1024 * PER_OCTAVE_Q6 + (WINDOW_LOSS - MIDDLE) * 65536)
        routine.emit(f"mul r4, r4, {SLOPE}", f"sub {OFFSET}, {OFFSET}, r4, lsl #11")

    def _store_level(self) -> None:
        """Of the power in r4."""
        emit = self.routine.emit
        emit("clz r5, r4", "lsls r4, r5", "it eq", f"moveq r5, #{SILENT_ZEROS}", "ubfx r4, r4, #21, #10")
        emit("rsb lr, r4, #1024", "mul lr, lr, r4", "add lr, lr, lr, lsl #1", "add r4, r4, lr, asr #13")
        emit("sub r4, r4, r5, lsl #10", f"mla r4, r4, {SLOPE}, {OFFSET}")
        if self.sizes["coefficients"]:
            emit("ssat r4, #12, r4, asr #16", f"sub r4, r4, #{-MIDDLE}", f"strh r4, [{TARGET}], #2")
        else:
            emit("ssat r4, #8, r4, asr #20", f"strb r4, [{TARGET}], #1")

    def _mel_bands(self, power_offset_bytes: int) -> None:
        """A band jumps into one of two chains of bins, odd or even, as far from its end as the band is wide."""
        routine, edges = self.routine, self.tables["edges"].ravel().tolist()
        slopes, widths = self.tables["slopes"].tolist(), np.diff(edges).tolist()
        self._point(SOURCE, power_offset_bytes + 4 * edges[0])
        routine.emit(f"movs {RISING}, #0")
        for index in range(widths[0]):  # below the lowest band's peak
            routine.set(WEIGHTS, (slopes[0][0] + index * slopes[0][1]) & 0xFFFF)
            routine.emit(f"ldr r4, [{SOURCE}], #4", f"smlawb {RISING}, r4, {WEIGHTS}, {RISING}")
        even_pairs, odd_pairs = (max((w // 2 for w in widths[1:] if w % 2 == odd), default=0) for odd in (0, 1))
        with routine.repeat(len(widths) - 1, COUNTER):
            routine.emit(f"ldmia {TABLE}!, {{ {WEIGHTS}, {STEPS}, {JUMP} }}")
            routine.emit(f"lsls {TOTAL}, {RISING}, #1", f"movs {RISING}, #0", f"add pc, {JUMP}", "nop.n")
            self._pairs_of_bins(odd_pairs)
            routine.emit(f"ldr.w r4, [{SOURCE}], #4", f"smlawb {RISING}, r4, {WEIGHTS}, {RISING}")
            routine.emit(f"add.n {TOTAL}, r4", "b.w 0f")
            self._pairs_of_bins(even_pairs)
            routine.emit("0:", f"sub r4, {TOTAL}, {RISING}, lsl #1")
            self._store_level()
        even_start_bytes = odd_pairs * PAIR_CODE_BYTES + ODD_END_CODE_BYTES
        for (weight, step), width in zip(slopes[1:], widths[1:], strict=True):
            start_bytes, pairs = (0, odd_pairs) if width % 2 else (even_start_bytes, even_pairs)
            weights = (weight & 0xFFFF) | ((weight + step) & 0xFFFF) << 16
            jump_bytes = start_bytes + (pairs - width // 2) * PAIR_CODE_BYTES
            self.fft.table += [weights, (2 * step & 0xFFFF) * 0x10001, jump_bytes]

    def _pairs_of_bins(self, count: int) -> None:
        emit = self.routine.emit
        for _ in range(count):
            emit(f"ldmia.n {SOURCE}!, {{ r4, r5 }}", f"add.n {TOTAL}, r4", f"add.n {TOTAL}, r5")
            emit(f"smlawb {RISING}, r4, {WEIGHTS}, {RISING}", f"smlawt {RISING}, r5, {WEIGHTS}, {RISING}")
            emit(f"uadd16 {WEIGHTS}, {WEIGHTS}, {STEPS}")

    def _cosine_transform(self, levels_offset_bytes: int) -> None:
        routine, cosines = self.routine, self.tables["cosines"]
        rows = np.pad(cosines, ((0, 0), (0, cosines.shape[1] % 2))).view(np.uint32)
        self._point(SOURCE, levels_offset_bytes)
        routine.emit(f"ldr {TARGET}, {self.output}")
        places = [(Value(address(SOURCE, 4 * i)), Value(address(TABLE, 4 * i))) for i in range(rows.shape[1])]
        with routine.repeat(len(rows), "lr"):
            routine.emit(f"mov {TOTAL}, #{1 << 18}")
            routine.schedule([op("smlad {0}, {1}, {2}, {0}", TOTAL, *pair) for pair in places], REGISTERS[4:12])
            routine.advance(TABLE, rows[0].nbytes)
            routine.emit(f"ssat {TOTAL}, #8, {TOTAL}, asr #19", f"strb {TOTAL}, [{TARGET}], #1")
        self.fft.table += rows.ravel().tolist()
