"""An architecture as data that can be edited at random, and the program that it stands for."""

from dataclasses import dataclass
from typing import Literal

Wiring = Literal["plain", "residual", "gated", "dense"]
Spread = Literal["learned", "fixed", "state-dependent"]


@dataclass(frozen=True)
class Layer:
    width: int = 64
    activation: str = "Tanh"
    wiring: Wiring = "plain"
    normalised: bool = False


Tower = tuple[Layer, ...]


@dataclass(frozen=True)
class Blueprint:
    """The defaults are the paper's plain design."""

    trunk: Tower = ()
    actor: Tower = (Layer(), Layer())
    critic: Tower = (Layer(), Layer())
    gain: float = 1.41
    spread: Spread = "learned"
    log_std: float = 0.0
    bypass: bool = False  # a linear path from the observation to the action
    images: tuple[str, ...] = ()  # the parts of an observation that go through convolutions first


_HEAD = """\
import torch
from torch import nn


def linear(inputs, outputs, gain={gain}):
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer
"""
_WIRINGS: dict[Wiring, str] = {
    "residual": """\
class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)
""",
    "gated": """\
class Gated(nn.Module):
    def __init__(self, gate, *body):
        super().__init__()
        self.gate, self.body = gate, nn.Sequential(*body)

    def forward(self, x):
        return self.body(x) * self.gate(x).sigmoid()
""",
    "dense": """\
class Dense(nn.Sequential):
    def forward(self, x):
        return torch.cat((x, super().forward(x)), -1)
""",
}


_EYES = """\
class Eye(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.channels_last = len(shape) == 3 and shape[2] < shape[0]
        channels, *sides = self.upright(torch.zeros(1, *shape)).shape[1:]
        layers = []
        for width, stride in [(16, 4 if min(sides) >= 64 else 2), (32, 2)]:
            layers += [nn.Conv2d(channels, width, stride + 1, stride, padding=stride // 2), nn.ReLU()]
            channels = width
        self.layers = nn.Sequential(*layers, nn.Flatten())
        self.out = linear(self.layers(self.upright(torch.zeros(1, *shape))).shape[1], 64)

    def upright(self, image):
        if self.channels_last:
            return image.permute(0, 3, 1, 2)
        return image.reshape(len(image), -1, *image.shape[-2:])

    def forward(self, image):
        return self.out(self.layers(self.upright(image))).relu()


class Senses(nn.ModuleList):
    def __init__(self, shapes, images):
        super().__init__(Eye(shape) if name in images else nn.Flatten() for name, shape in shapes.items())
        self.size = sum(64 if name in images else torch.Size(shape).numel() for name, shape in shapes.items())

    def forward(self, parts):
        return torch.cat([sense(part) for sense, part in zip(self, parts.values())], -1)
"""


def render(plan: Blueprint) -> str:
    made: list[str] = []
    forward: list[str] = []
    if plan.images:
        made = [f"self.senses = Senses(shapes, images={[*plan.images]!r})", "obs_dim = self.senses.size"]
        forward = ["obs = self.senses(obs)"]
    features, shared = "obs", _Size(1, 0)
    if plan.trunk:
        trunk, shared = _tower("trunk", plan.trunk, shared)
        features, made, forward = "shared", made + trunk, [*forward, "shared = self.trunk(obs)"]
    actor, actor_size = _tower("actor", plan.actor, shared)
    critic, critic_size = _tower("critic", plan.critic, shared)
    made += [*actor, *critic, f"self.mean = linear({actor_size}, act_dim, gain=0.01)"]
    made.append(f"self.value = linear({critic_size}, 1, gain=1.0)")
    forward += [f"hidden = self.actor({features})", "mean = self.mean(hidden)"]
    if plan.bypass:
        made.append("self.bypass = linear(obs_dim, act_dim, gain=0.01)")
        forward[-1] += " + self.bypass(obs)"
    start = f"torch.full((act_dim,), {plan.log_std})"
    is_fixed = plan.spread == "fixed"
    made.append(
        f'self.register_buffer("log_std", {start})' if is_fixed else f"self.log_std = nn.Parameter({start})"
    )
    log_std = "self.log_std"
    if plan.spread == "state-dependent":
        made.append(f"self.spread = linear({actor_size}, act_dim, gain=0.01)")
        log_std += " + self.spread(hidden).tanh()"
    forward.append(f"return mean, {log_std}, self.value(self.critic({features})).squeeze(-1)")
    network = (
        "class ActorCritic(nn.Module):\n"
        f"    def __init__(self, obs_dim, act_dim{', shapes' * bool(plan.images)}):\n"
        "        super().__init__()\n"
        f"{_indented(made)}\n    def forward(self, obs):\n{_indented(forward)}"
    )
    used = "".join(made)
    wirings = [text for wiring, text in _WIRINGS.items() if f"{wiring.title()}(" in used]
    return "\n\n".join([_HEAD.format(gain=plan.gain), *[_EYES] * bool(plan.images), *wirings, network])


@dataclass(frozen=True)
class _Size:
    """A width that may include the observation's, which is known only to the program."""

    observations: int
    units: int

    def __str__(self) -> str:
        return " + ".join(["obs_dim"] * self.observations + [str(self.units)] * bool(self.units))


def _tower(name: str, layers: Tower, size: _Size) -> tuple[list[str], _Size]:
    lines = [f"self.{name} = nn.Sequential("]
    for layer in layers:
        width = _Size(0, layer.width)
        after = [f"nn.LayerNorm({width})"] * layer.normalised + [f"nn.{layer.activation}()"]
        body = ", ".join([f"linear({size}, {width})", *after])
        match layer.wiring:
            case "residual":
                line, width = f"Residual({body}, linear({width}, {size}, gain=0.5))", size
            case "gated":
                line = f"Gated(linear({size}, {width}, gain=1.0), {body})"
            case "dense":
                line, width = f"Dense({body})", _Size(size.observations, size.units + layer.width)
            case "plain":
                line = body
        lines.append(f"    {line},")
        size = width
    return [*lines, ")"], size


def _indented(lines: list[str]) -> str:
    return "".join(f"        {line}\n" for line in lines)
