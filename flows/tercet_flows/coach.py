"""Coach's jobs as flows. In a study, each arm and seed is a task."""

from tercet_coach.jobs import COMPARE, DRILL, EVALUATE, STUDY, TRAIN
from tercet_flows.jobs import flow_of

__all__ = ["coach_compare", "coach_drill", "coach_evaluate", "coach_study", "coach_train"]

coach_train, coach_evaluate, coach_compare = map(flow_of, (TRAIN, EVALUATE, COMPARE))
coach_drill, coach_study = map(flow_of, (DRILL, STUDY))
