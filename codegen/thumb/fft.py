"""From a frame of samples to the power in each bin, with exactly the arithmetic of `csrc/audio.h`.

Every stage reads its constants in order through TABLE, and appends them to `table` as it is generated.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from codegen.thumb.assembly import REGISTERS, Routine, address

SOURCE, TARGET, TABLE = "r0", "r1", "r2"
NEXT_WORD = f"[{TARGET}], #4"
SHIFT = "r3"  # how far the first pass raises the samples
FIRST_BUTTERFLIES, UNROLLED_BUTTERFLIES = 2, 4  # in a round of the first pass, and of the others

Pair = tuple[str, str, str, str]  # the values of bins k and size - k, and where their powers go


@dataclass
class Fft:
    routine: Routine
    taper: Sequence[int]  # as words of two weights
    twiddles: Sequence[int]
    table: list[int] = field(default_factory=list)

    @property
    def size(self) -> int:
        """Of the complex transform: half the window."""
        return len(self.taper)

    @property
    def runs(self) -> list[int]:
        """For each pass that divides by four, how many neighbours share their twiddles."""
        return [run for run in (1, 4, 16, 64) if 4 * run < self.size]

    def first_pass(self) -> None:
        """Raises and tapers the samples on their way into the butterflies."""
        routine, quarter = self.routine, self.size // 4
        spilled, peak, counter = "r4", "r5", "r6"
        a, b, c, d, early, late, spare = REGISTERS[7:]
        routine.emit(f"mov {spilled}, #0x10000", f"lsl {spilled}, {SHIFT}", f"sub {spilled}, #0x10000")
        routine.set(peak, (self.taper[self.size // 2] & 0xFFFF) * 0x10001)
        with routine.repeat(quarter // FIRST_BUTTERFLIES, counter):
            for index in range(FIRST_BUTTERFLIES):
                self._load((a, b, c, d), SOURCE, index, quarter)
                self._load((early, late), TABLE, 5 * index, 1)
                for rising, falling, weights in ((a, c, early), (b, d, late)):
                    self._weigh(rising, weights, spilled, spare)
                    routine.emit(f"sub {weights}, {peak}, {weights}")
                    self._weigh(falling, weights, spilled, spare)
                turned = self._butterfly((a, b, c, d), spare, NEXT_WORD)
                self._load((early, late, b), TABLE, 5 * index + 2, 1)
                self._store_rotated(turned, (early, late, b), d, [NEXT_WORD] * 3)
            for pointer, step_bytes in ((SOURCE, 4), (TABLE, 20)):
                routine.emit(f"adds {pointer}, #{step_bytes * FIRST_BUTTERFLIES}")
        for index in range(quarter):
            self.table += [self.taper[index], self.taper[index + quarter], *self._turns(2 * index)]

    def later_pass(self, run: int) -> None:
        routine, quarter = self.routine, self.size // 4
        twiddles, values, spare = ("r3", "r4", "r5"), ("r6", "r7", "r8", "r9"), "r10"
        with routine.repeat(quarter // run, "r11"):
            routine.emit(f"ldmia {TABLE}!, {{ {', '.join(twiddles)} }}")
            with routine.repeat(run // UNROLLED_BUTTERFLIES, "r12"):
                for index in range(UNROLLED_BUTTERFLIES):
                    self._load(values, SOURCE, index, quarter)
                    first, *others = (address(TARGET, 4 * (index + part * run)) for part in range(4))
                    self._store_rotated(self._butterfly(values, spare, first), twiddles, values[3], others)
                routine.advance(SOURCE, 4 * UNROLLED_BUTTERFLIES)
                routine.advance(TARGET, 4 * UNROLLED_BUTTERFLIES)
            routine.advance(TARGET, 12 * run)
        for turn in range(0, 2 * quarter, 2 * run):
            self.table += self._turns(turn)

    def last_pass(self) -> None:
        """Works from both ends of SOURCE, so that bins k and size - k meet in registers, and leaves their powers."""
        routine, run, size = self.routine, 4 * self.runs[-1], self.size
        radix, low, high = size // run, SOURCE, TARGET
        routine.emit("mov lr, #0x00010001")
        self._load(REGISTERS[3 : 3 + radix], low, 0, run)
        first, *_ = self._plain_butterflies([REGISTERS[3 : 3 + radix]], "r12")
        places = [address(low, 4 * run * index) for index in range(radix + 1)]
        ends = [(first[i], first[-i], places[i], places[radix - i]) for i in range(radix // 2 + 1)]
        self._powers(ends, [register for register in REGISTERS[3:13] if register not in first])
        self.table += [self.twiddles[run * index] for index in range(len(ends))]
        routine.emit(f"add {high}, {low}, #{4 * run}", "0:", f"adds {low}, #4", f"subs {high}, #4")
        routine.emit(f"ldr r11, {address(TABLE, 0)}")
        self._load(REGISTERS[3 : 3 + radix], low, 0, run)
        self._load(REGISTERS[7 : 7 + radix], high, 0, run)
        lower, upper = self._plain_butterflies([REGISTERS[3 : 3 + radix], REGISTERS[7 : 7 + radix]], "r12")
        pairs = []
        for index in range(radix // 2):
            near, far = 4 * run * index, 4 * run * (radix - 1 - index)
            pairs.append((lower[index], upper[-1 - index], address(low, near), address(high, far)))
            pairs.append((upper[index], lower[-1 - index], address(high, near), address(low, far)))
        idle = [register for register in REGISTERS[3:13] if register not in (*lower, *upper, "r11")]
        self._powers(pairs, idle, loaded=["r11"])
        routine.emit(f"cmp {low}, {high}", "bne 0b")
        for step in range(1, run // 2 + 1):
            for index in range(radix // 2):
                self.table += [self.twiddles[run * index + step], self.twiddles[run * index + run - step]]

    def _turns(self, turn: int) -> list[int]:
        return [self.twiddles[turn], self.twiddles[2 * turn], self.twiddles[3 * turn]]

    def _load(self, registers: Sequence[str], base: str, first_word: int, pitch_words: int) -> None:
        for index, register in enumerate(registers):
            self.routine.emit(f"ldr {register}, {address(base, 4 * (first_word + index * pitch_words))}")

    def _weigh(self, pair: str, weights: str, spilled: str, spare: str) -> None:
        self.routine.emit(f"lsl {pair}, {pair}, {SHIFT}", f"bic {pair}, {pair}, {spilled}")
        self.routine.emit(f"smulbb {spare}, {pair}, {weights}", f"smultt {pair}, {pair}, {weights}")
        self.routine.emit(f"pkhtb {pair}, {pair}, {spare}, asr #16")

    def _butterfly(self, values: Sequence[str], spare: str, place: str) -> tuple[str, str, str]:
        """Stores the first result, and returns the others. That frees the second and the fourth of `values`."""
        a, b, c, d = values
        self.routine.emit(f"shadd16 {spare}, {a}, {c}", f"shsub16 {a}, {a}, {c}")
        self.routine.emit(f"shadd16 {c}, {b}, {d}", f"shsub16 {b}, {b}, {d}")
        self.routine.emit(f"shadd16 {d}, {spare}, {c}", f"str {d}, {place}")
        self.routine.emit(f"ssub16 {spare}, {spare}, {c}", f"ssax {c}, {a}, {b}", f"sasx {a}, {a}, {b}")
        return c, spare, a

    def _rotate(self, value: str, twiddle: str, spare: str) -> None:
        self.routine.emit(f"smusd {spare}, {value}, {twiddle}", f"smuadx {value}, {value}, {twiddle}")
        self.routine.emit(f"pkhtb {value}, {value}, {spare}, asr #16")

    def _store_rotated(self, values: Sequence[str], twiddles: Sequence[str], spare: str, places: list[str]) -> None:
        for value, twiddle, place in zip(values, twiddles, places, strict=True):
            self._rotate(value, twiddle, spare)
            self.routine.emit(f"str {value}, {place}")

    def _plain_butterflies(self, groups: Sequence[Sequence[str]], spare: str) -> list[tuple[str, ...]]:
        """Without twiddles or division. Returns the registers of each group's results."""
        emit, results = self.routine.emit, list[tuple[str, ...]]()
        for values in groups:
            a, c = values[0], values[len(values) // 2]
            emit(f"sadd16 {spare}, {a}, {c}", f"ssub16 {a}, {a}, {c}")
            if len(values) == 2:
                results.append((spare, a))
                spare = c
                continue
            b, d = values[1], values[3]
            emit(f"sadd16 {c}, {b}, {d}", f"ssub16 {b}, {b}, {d}")
            emit(f"sadd16 {d}, {spare}, {c}", f"ssub16 {spare}, {spare}, {c}")
            emit(f"ssax {c}, {a}, {b}", f"sasx {a}, {a}, {b}")
            results.append((d, c, spare, a))
            spare = b
        return results

    def _powers(self, pairs: Sequence[Pair], idle: list[str], loaded: Sequence[str] = ()) -> None:
        """Each pair takes the table's next twiddle, of which the first few are `loaded` already."""
        emit, twiddles, even = self.routine.emit, list(loaded), idle.pop()
        for index, (a, b, lower_place, upper_place) in enumerate(pairs):
            swapped = idle.pop() if a == b else b
            if index == len(twiddles):
                while idle and len(twiddles) < len(pairs):
                    emit(f"ldr {idle[-1]}, {address(TABLE, 4 * len(twiddles))}")
                    twiddles.append(idle.pop())
            emit(f"ror {swapped}, {b}, #16", f"shsax {even}, {a}, {swapped}", f"shasx {a}, {a}, {swapped}")
            emit(f"shadd16 {even}, {even}, lr")
            self._rotate(a, twiddles[index], swapped)
            emit(f"ssax {swapped}, {even}, {a}", f"smuad {swapped}, {swapped}, {swapped}")
            emit(f"sasx {a}, {even}, {a}", f"smuad {a}, {a}, {a}")
            emit(f"str {swapped}, {lower_place}", f"str {a}, {upper_place}")
            idle += [a, swapped, twiddles[index]]
        self.routine.advance(TABLE, 4 * len(pairs))
