"""Write a model as plain C that is also a Zephyr module."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from host import cli
from host.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.tflite")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--name", default="model", help="the prefix of functions and files (default: model)")
    parser.add_argument("--force", action="store_true", help="overwrite files in DIR")


def run(arguments: Namespace) -> cli.Outcome:
    from codegen.export import export_files
    from codegen.tflite_reader import parse_graph, read_model_file

    with cli.about_model(arguments.model):
        exported = export_files(parse_graph(read_model_file(arguments.model)), arguments.name)
    files = {arguments.out / name: text.encode() for name, text in exported.items()}
    changed = [str(path) for path, content in files.items() if path.exists() and path.read_bytes() != content]
    if changed and not arguments.force:
        raise InputError(f"this would overwrite {', '.join(changed)}; choose another --out, or add --force")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return cli.Outcome({"files": list(map(str, files))}, [f"Wrote {', '.join(exported)} to {arguments.out}"])


if __name__ == "__main__":
    cli.main("export")
