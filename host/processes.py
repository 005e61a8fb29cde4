"""Helper processes. They are not multiprocessing's, which would run the top of a user's script again."""

import sys
from pathlib import Path


def module_command(name: str) -> list[str]:
    """Runs a module with this process's own packages, whatever the working folder holds."""
    start = f"import runpy, sys; sys.path[:] = sys.argv[1:]; runpy.run_module({name!r}, None, '__main__')"
    return [sys.executable, "-P", "-c", start, str(Path(__file__).parents[1]), *filter(None, sys.path)]
