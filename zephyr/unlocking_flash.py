"""`west flash` for Nordic's kits, which leave the factory locked. It offers the erase that alone unlocks them."""

import json
import sys
from argparse import Namespace
from subprocess import CalledProcessError
from typing import Any

from runners.core import RunnerConfig
from runners.nrfutil import NrfUtilBinaryRunner

LOCKED = "NRFDL_PROTECTION_STATUS_ALL"


class UnlockingFlash(NrfUtilBinaryRunner):
    """Zephyr's nrfutil runner, with a question when a locked chip has refused it."""

    recover: bool

    @classmethod
    def name(cls) -> str:
        return "nrfutil-unlocking"

    @classmethod
    def do_create(cls, cfg: RunnerConfig, args: Namespace) -> "UnlockingFlash":
        return cls(
            cfg,
            args.nrf_family,
            args.softreset,
            args.pinreset,
            args.dev_id,
            erase=args.erase,
            erase_mode=args.erase_mode,
            ext_erase_mode=args.ext_erase_mode,
            reset=args.reset,
            tool_opt=args.tool_opt,
            force=args.force,
            recover=args.recover,
            ext_mem_config_file=args.ext_mem_config_file,
            dry_run=args.dry_run,
        )

    def do_run(self, command: str, **kwargs: Any) -> None:
        try:
            super().do_run(command, **kwargs)
        except CalledProcessError:
            is_one_kit = isinstance(self.dev_id, str)  # of several, some may not need the erase
            if self.recover or not is_one_kit or not self._is_locked():
                raise
            if not self._may_erase():
                raise RuntimeError(
                    f"kit {self.dev_id} is locked, and nothing was erased. `west flash --recover` erases and unlocks it"
                ) from None
            self.recover = True
            super().do_run(command, **kwargs)

    def _is_locked(self) -> bool:
        """The failure itself does not tell: nrfutil can end with status 1 whatever the cause."""
        return LOCKED in json.dumps(self._exec(["protection-get", "--serial-number", self.dev_id]))

    def _may_erase(self) -> bool:
        if not sys.stdin.isatty():
            return False
        print(f"Kit {self.dev_id} is locked, as new ones are. Unlocking it erases everything on the chip.")
        print("Erase it and flash? [y/N] ", end="", flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")
