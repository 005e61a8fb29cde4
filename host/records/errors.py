"""The errors that users are meant to see."""


class InputError(Exception):
    """Something that the user can mend. The message names the cause."""


class HardwareError(Exception):
    """A board or power profiler that is missing, silent or miswired."""


def unreadable_files(failures: list[str], shown: int = 20) -> InputError:
    lines = ["these files cannot be read; mend or remove them:", *sorted(failures)[:shown]]
    if len(failures) > shown:
        lines.append(f"and {len(failures) - shown} more")
    return InputError("\n  ".join(lines))
