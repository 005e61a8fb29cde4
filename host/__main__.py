"""The `evoboard` command."""

import sys
from argparse import ArgumentParser

from host.commands import cli


def main() -> None:
    parser = ArgumentParser(prog="evoboard", epilog="`evoboard COMMAND --help` describes a command.")
    parser.add_argument("command", choices=cli.COMMANDS)
    cli.main(parser.parse_args(sys.argv[1:2]).command, sys.argv[2:])


if __name__ == "__main__":
    main()
