"""A model's front end as a Python module that needs only NumPy. It calls the C that the device runs."""

from codegen.graph import Graph
from codegen.halves import halves_of
from codegen.program import compile_graph
from codegen.rendering import render
from codegen.step import Target
from codegen.toolchain import LIBRARY_SUFFIX, cached_host_library


def front_end_files(graph: Graph, name: str) -> dict[str, bytes]:
    front_end = halves_of(graph).front_end
    module = f"{name}_front_end"
    library = f"lib{module}{LIBRARY_SUFFIX}"  # Python would import it in place of a module of the same name
    values = {"module": module, "library": library, "program": compile_graph(front_end, Target.PORTABLE)}
    source = render("export/python/front_end.c.j2", **values)
    wrapper = render("export/python/front_end.py.j2", graph=graph, features=front_end.outputs[0], **values)
    return {
        f"{module}.py": wrapper.encode(),
        f"{module}.c": source.encode(),
        library: cached_host_library("front_end", source).read_bytes(),
    }
