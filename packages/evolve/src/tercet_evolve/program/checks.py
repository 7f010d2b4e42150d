"""What a network must pass before it earns any training. This runs a program, so only in the sandbox."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from tercet_evolve.environment.task import Task

ROWS = 7


class InvalidProgramError(Exception):
    """The message goes back to the designer, so it says what to change."""


def count_parameters(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def check_network(build: Callable[[], Any], task: Task, max_parameters: int) -> None:
    network = build()
    if not isinstance(network, nn.Module):
        raise InvalidProgramError("ActorCritic must extend torch.nn.Module.")
    if (count := count_parameters(network)) > max_parameters:
        raise InvalidProgramError(f"The network has {count:,} parameters; the limit is {max_parameters:,}.")
    if any(parameter.dtype != torch.float32 for parameter in network.parameters()):
        raise InvalidProgramError("Every parameter must be float32.")
    observations = torch.randn(ROWS, task.obs_dim, generator=torch.Generator().manual_seed(0))
    for batch in (observations, observations[:1], torch.zeros_like(observations), 10 * observations.sign()):
        _check_outputs(network, batch, task)
    _check_rows_stand_alone(network, observations, task)
    _check_gradients(network, observations, task)
    _check_weights_are_all(network, build(), observations, task)


def _outputs(network: nn.Module, observations: Tensor, task: Task) -> dict[str, Any]:
    returned = network(given := observations.clone())
    if not torch.equal(given, observations):
        raise InvalidProgramError("forward must not change its input. Write obs = obs * 2, not obs *= 2.")
    if not isinstance(returned, tuple | list) or len(returned) != 3:
        raise InvalidProgramError("forward must return three things: (mean or logits, log_std, value).")
    if task.discrete:
        return {"logits": returned[0], "value": returned[2]}
    return dict(zip(("mean", "log_std", "value"), returned, strict=True))


def _check_outputs(network: nn.Module, observations: Tensor, task: Task) -> None:
    rows, width = len(observations), task.act_dim
    for name, output in _outputs(network, observations, task).items():
        shapes = {"value": [[rows]], "log_std": [[width], [1, width], [rows, width]]}.get(
            name, [[rows, width]]
        )
        if not isinstance(output, Tensor) or output.dtype != torch.float32:
            raise InvalidProgramError(f"{name} must be a float32 tensor.")
        if list(output.shape) not in shapes:
            raise InvalidProgramError(
                f"For {rows} observations, {name} has the shape {list(output.shape)}, not {shapes[-1]}."
            )
        if not output.isfinite().all():
            raise InvalidProgramError(f"{name} is not finite for observations between -10 and 10.")


def _check_rows_stand_alone(network: nn.Module, observations: Tensor, task: Task) -> None:
    """PPO compares an action's probability now with its probability then, in another batch."""
    others = torch.cat((observations[:2], observations[2:] + 3))
    first, second = _outputs(network, observations, task), _outputs(network, others, task)
    for name in first:
        rows = slice(None) if name == "log_std" and first[name].ndim == 1 else slice(2)
        if not torch.allclose(first[name][rows], second[name][rows], rtol=1e-4, atol=1e-6):
            raise InvalidProgramError(
                f"{name} must depend on its own observation alone: no dropout, noise, BatchNorm or memory."
            )


def _check_weights_are_all(network: nn.Module, twin: nn.Module, observations: Tensor, task: Task) -> None:
    """A user builds the network anew and loads its weights, so nothing random may lie outside them."""
    twin.load_state_dict(network.state_dict())
    first, second = _outputs(network, observations, task), _outputs(twin, observations, task)
    if not all(torch.allclose(first[name], second[name], rtol=1e-4, atol=1e-6) for name in first):
        raise InvalidProgramError(
            "The network holds something random that is not saved with its weights. "
            "Keep it in an nn.Parameter, or with self.register_buffer."
        )


def _check_gradients(network: nn.Module, observations: Tensor, task: Task) -> None:
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    for name, output in _outputs(network, observations, task).items():
        gradients: tuple[Tensor, ...] = ()
        if parameters and output.requires_grad:
            weights = torch.arange(1.0, output.numel() + 1).reshape(output.shape)
            gradients = torch.autograd.grad(
                output, parameters, weights, retain_graph=True, materialize_grads=True
            )
        if not all(gradient.isfinite().all() for gradient in gradients):
            raise InvalidProgramError(f"The gradient of {name} is not finite.")
        if name != "log_std" and not any(gradient.any() for gradient in gradients):
            raise InvalidProgramError(f"No gradient flows from {name} to any parameter, so it cannot learn.")
