class InputError(Exception):
    """Something that the user can mend. The message names the cause."""


class HardwareError(Exception):
    """A board or power profiler that is missing, silent or miswired."""
