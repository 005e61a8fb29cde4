"""A model as a library by Arduino's library specification, revision 2.2."""

import re

from codegen.export import c_sources, description_json, slides
from codegen.graph import Graph
from codegen.rendering import render

FOLDER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}")  # of a library
MICROPHONE_SKETCH = "examples/Microphone/Microphone.ino"


def arduino_files(graph: Graph, name: str) -> dict[str, str]:
    """The text of each file, by its path within the library."""
    values = {"name": name, "graph": graph, "slides": slides(graph)}
    files = {f"src/{file}": text for file, text in c_sources(graph, name).files.items()}
    files |= {
        "library.properties": render("export/arduino/library.properties.j2", **values),
        "examples/RunModel/RunModel.ino": render("export/arduino/run_model.ino.j2", **values),
        "extras/model.json": description_json(graph),
    }
    if graph.metadata.sample_rate and graph.inputs[0].dtype == "int16":
        files[MICROPHONE_SKETCH] = render("export/arduino/microphone.ino.j2", **values)
    return files
