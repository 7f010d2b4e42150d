"""The agents of arXiv 2507.21162 write the model and its code. Nothing that the code says is trusted."""

from tercet_dispatch.agents.team import Agents
from tercet_dispatch.agents.work import AgentWork

__all__ = ["AgentWork", "Agents"]
