"""Making a backbone by its name."""

import torch

from tercet_coach.agent.backbone import Backbone
from tercet_coach.agent.model_free.backbone import ModelFree
from tercet_coach.agent.screened.backbone import Screened
from tercet_coach.grid.rules import ModelFreeRules, Rules


def untrained(name: str, rules: Rules, shortlist: int, seed: int) -> Backbone:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        if name == ModelFree.name:
            return ModelFree(ModelFreeRules(rules.layout, rules.danger))
        return Screened(rules, shortlist)
