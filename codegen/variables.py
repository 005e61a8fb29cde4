"""Replaces the handles of resource variables with tensors that keep their values between calls."""

from codegen.graph import Graph, Operator, Tensor, UnsupportedError, require

ACCESSES = ("READ_VARIABLE", "ASSIGN_VARIABLE")

Name = tuple[bytes, bytes]  # the container's and the variable's


def resolve_variables(graph: Graph) -> set[Operator]:
    """Returns the operators that have nothing left to do at run time."""
    kinds = [operator.kind for operator in graph.operators]
    first_access = min((kinds.index(kind) for kind in ACCESSES if kind in kinds), default=len(kinds))
    if "CALL_ONCE" in kinds[first_access:]:
        raise UnsupportedError("CALL_ONCE is supported only before the first use of a variable")
    variables: dict[Name, Tensor] = {}
    for operator in graph.operators:
        if operator.kind == "CALL_ONCE":
            _initialise(operator.subgraphs["InitSubgraphIndex"], variables)
    _bind(graph, variables)
    return {operator for operator in graph.operators if operator.kind in ("VAR_HANDLE", "CALL_ONCE")}


def _initialise(graph: Graph, variables: dict[Name, Tensor]) -> None:
    _bind(graph, variables)
    for operator in graph.operators:
        if operator.kind == "ASSIGN_VARIABLE" and operator.input(1).data is not None:
            variable, value = operator.input(), operator.input(1)
            require(variable.size_bytes == value.size_bytes, "a variable is given values of different sizes")
            variable.initial = value.values
        elif operator.kind != "VAR_HANDLE":
            raise UnsupportedError(f"CALL_ONCE may only give constants to variables, and this one runs {operator.kind}")


def _bind(graph: Graph, variables: dict[Name, Tensor]) -> None:
    """Puts the variable itself in place of the handle, wherever it is read or assigned."""
    names: dict[Tensor, Name] = {}
    for operator in graph.operators:
        if operator.kind == "VAR_HANDLE":
            names[operator.output] = operator.options.get("Container") or b"", operator.options.get("SharedName") or b""
        elif operator.kind in ACCESSES:
            require(operator.input() in names, f"a {operator.kind} has no VAR_HANDLE before it")
            name = names[operator.input()]
            if name not in variables:
                value = operator.output if operator.kind == "READ_VARIABLE" else operator.input(1)
                require(value.size, "a variable is empty")
                # TFLM clears the bytes of a variable that has no initial value, whatever its zero point.
                variables[name] = Tensor(value.shape, value.dtype, is_variable=True)
            operator.inputs[0] = variables[name]
