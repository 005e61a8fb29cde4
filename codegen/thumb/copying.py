"""Copies aligned words with multiple loads and stores, at little over two cycles each."""

from codegen.thumb.assembly import REGISTERS, Routine

BATCH_WORDS = 10
ROUND_BATCHES = 8
CARRIERS = (*REGISTERS[2:10], "r12", "lr")
COUNTER = "r10"


def copy_words(count: int) -> Routine:
    """It copies upwards, so `to` may overlap `from` from below."""
    routine = Routine("copy", ["void *to", "const void *from"])

    def copy(words: int) -> None:
        for start in range(0, words, BATCH_WORDS):
            listed = ", ".join(CARRIERS[: words - start])
            routine.emit(f"ldmia r1!, {{ {listed} }}", f"stmia r0!, {{ {listed} }}")

    rounds, rest = divmod(count, ROUND_BATCHES * BATCH_WORDS)
    if rounds:
        with routine.repeat(rounds, COUNTER):
            copy(ROUND_BATCHES * BATCH_WORDS)
    copy(rest)
    return routine
