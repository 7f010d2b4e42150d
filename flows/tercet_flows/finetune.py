"""Fine-tuning as a flow. The training is one task, and a retry carries on from its checkpoint."""

from tercet_flows.jobs import flow_of
from tercet_llm.finetune.job import FINETUNE

__all__ = ["llm_finetune"]

llm_finetune = flow_of(FINETUNE)
