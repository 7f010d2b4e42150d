"""Run a function of tensors as a recorded list of torch's operations, gradients included.

A small network spends half its time in its modules' Python and in autograd's bookkeeping, and a trace has
neither. It runs the same kernels, so only the speed changes. torch.compile would change the numbers, need a
compiler, and take longer than a short training does.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.fx.experimental.proxy_tensor import make_fx

Function = Callable[..., tuple[Tensor, ...]]

FIRST_TRACED_CALL = 15  # so that the next call, with other inputs, checks the trace
_UNREPEATABLE = {
    torch.Tag.data_dependent_output,  # such as .item(), or an `if` on a tensor
    torch.Tag.dynamic_output_shape,
    torch.Tag.nondeterministic_seeded,
}
_ATEN = torch.ops.aten
# The same kernels, by functions that take a third as long to call.
_DIRECT = {
    getattr(_ATEN, name): getattr(torch, name)
    for name in (
        *("add", "addcmul", "addmm", "cat", "clamp", "div", "dot", "exp", "le", "mm", "mul", "neg"),
        *("relu", "sigmoid", "squeeze", "sub", "sum", "t", "tanh", "unsqueeze", "where"),
    )
} | {_ATEN.view: torch.reshape}


class Traced:
    """`function`, traced once for each shape of its input. It runs as it is where a trace would differ."""

    def __init__(self, function: Function, network: nn.Module) -> None:
        self._function, self._network, self.is_worth_it = function, network, True
        self._calls: Counter[torch.Size] = Counter()
        self.traces: dict[torch.Size, Function] = {}

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        shape = inputs[0].shape
        self._calls[shape] += 1
        calls = self._calls[shape]
        if calls == FIRST_TRACED_CALL and self.is_worth_it:
            self._try_tracing(shape, inputs)
            return self._function(*inputs)
        if (trace := self.traces.get(shape)) is None:
            return self._function(*inputs)
        if calls & (calls - 1):
            return trace(*inputs)
        # At each power of two, since a trace cannot see values that pass through Python.
        outputs, is_same = self._function(*inputs), False
        with suppress(Exception):
            is_same = all(map(torch.equal, outputs, trace(*inputs)))
        if not is_same:
            del self.traces[shape]
        return outputs

    def _try_tracing(self, shape: torch.Size, inputs: tuple[Tensor, ...]) -> None:
        before = _python_numbers(self._network)
        with suppress(Exception):  # if the fault is the function's own, the plain call raises it again
            trace = _trace(self._function, inputs)
            if _python_numbers(self._network) == before:  # a trace would freeze a counter
                self.traces[shape] = trace


def warm_up() -> None:
    """Torch imports much on a first trace. A process that forks guests pays for that once."""
    weight = torch.ones(1, requires_grad=True)
    _trace(lambda row: torch.autograd.grad(row * weight, weight, row), (torch.ones(1),))


def _python_numbers(network: nn.Module) -> list[float]:
    values = (value for module in network.modules() for value in vars(module).values())
    return [value for value in values if isinstance(value, int | float)]


def _trace(function: Function, inputs: tuple[Tensor, ...]) -> Function:
    module = make_fx(lambda *given: function(*given))(*inputs)
    graph, held = module.graph, SimpleNamespace()
    for node in [*graph.nodes]:
        if node.op == "get_attr":  # a view, which follows the optimiser's steps
            setattr(held, node.target, getattr(module, node.target).detach())
        elif node.op == "call_function":
            _simplify(node, held)
    for node in reversed(graph.nodes):
        if not (node.users or node.is_impure()):
            graph.erase_node(node)
        node.target = _DIRECT.get(getattr(node.target, "overloadpacket", None), node.target)
    graph.set_codegen(fx.graph.CodeGen())
    code = graph.python_code("self")
    exec(code.src, code.globals)
    forward = code.globals["forward"]

    def run(*given: Tensor) -> tuple[Tensor, ...]:
        with torch.inference_mode():
            return tuple(forward(held, *given))

    return run


def _simplify(node: Any, held: SimpleNamespace) -> None:
    """Views of the weights are taken once, and steps that change nothing are left out."""
    if _UNREPEATABLE.intersection(getattr(node.target, "tags", ())):
        raise NotImplementedError(f"{node.target} cannot be traced")
    source: Any = node.args[0] if node.args else None
    if node.target in (_ATEN.detach.default, _ATEN.alias.default):
        node.replace_all_uses_with(source)
    elif node.target is _ATEN.t.default and source.target is _ATEN.t.default:
        node.replace_all_uses_with(source.args[0])
    elif node.target is _ATEN.t.default and source.op == "get_attr":
        setattr(held, node.name, getattr(held, source.target).t())
        node.op, node.target, node.args = "get_attr", node.name, ()
