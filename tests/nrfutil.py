"""A stand-in for `nrfutil --json device …` with one nRF52840 DK, whose state is in the file that $KIT_FILE names."""

import json
import os
import sys
from argparse import ArgumentParser
from pathlib import Path

SERIAL_NUMBER = "001050212345"
ERASED, DISABLED = 0xFFFFFFFF, 0x5A  # values of UICR.APPROTECT


def say(kind, data):
    print(json.dumps({"type": kind, "data": data}))


def carry_out(operation, kit):
    """Returns what went wrong."""
    if not kit["has_power"]:
        return "Low voltage detected in the target"
    if operation["type"] == "recover":
        kit.update(is_open=True, uicr_approtect=DISABLED, program=None, settings=None)
    elif not kit["is_open"]:
        return "The Application core access port is protected (All)"
    elif operation["type"] == "program":
        kit["program"] = Path(operation["firmware"]).name
        if "chip_erase_mode=ERASE_ALL" in operation["options"]:
            kit.update(uicr_approtect=ERASED, settings=None)
    return None


def execute(batch, kit):
    for operation in batch:
        if problem := carry_out(operation, kit):
            # Zephyr's source expects the code in a last message, and users' logs show a bare status 1.
            if kit["error_code"]:
                say("batch_end", {"error": {"code": kit["error_code"], "description": problem}})
            print(f"Error: One or more batch tasks failed: {problem}", file=sys.stderr)
            return 1
    say("batch_end", {"error": None})
    return 0


def main():
    parser = ArgumentParser()
    parser.add_argument("--json", action="store_true", required=True)
    parser.add_argument("group", choices=["device"])
    parser.add_argument("type", choices=["list", "protection-get", "recover", "program", "reset", "x-execute-batch"])
    for name in ("firmware", "options", "reset-kind", "x-family", "x-ext-mem-config-file"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--serial-number", choices=[SERIAL_NUMBER.lstrip("0")])
    parser.add_argument("--x-append-batch", "--batch-path", dest="batch", type=Path)
    arguments = parser.parse_intermixed_args()
    kit_file = Path(os.environ["KIT_FILE"])
    kit = json.loads(kit_file.read_text())
    status = 0
    if arguments.type == "list":
        say("task_end", {"data": {"devices": [{"serialNumber": SERIAL_NUMBER, "traits": {"jlink": True}}]}})
    elif arguments.type == "protection-get":
        protection = "NRFDL_PROTECTION_STATUS_NONE" if kit["is_open"] else "NRFDL_PROTECTION_STATUS_ALL"
        say("task_end", {"data": {"protectionStatus": protection}})
    elif arguments.type == "x-execute-batch":
        status = execute(map(json.loads, arguments.batch.read_text().splitlines()), kit)
    else:
        with arguments.batch.open("a") as batch:
            print(json.dumps(vars(arguments), default=str), file=batch)
    kit_file.write_text(json.dumps(kit))
    return status


if __name__ == "__main__":
    sys.exit(main())
