"""Formulate, retrieve examples, program, judge, and repair."""

import json
import logging
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tercet_core import Executor
from tercet_core.cluster import Cluster
from tercet_core.sandbox import Limits, Sandbox
from tercet_dispatch.agents.examples import Example, fixed, load_examples, retrieve
from tercet_dispatch.agents.formulator import Formulation, formulate
from tercet_dispatch.agents.judge import Judge
from tercet_dispatch.agents.predicate import write_predicate
from tercet_dispatch.agents.work import AgentWork, Attempt
from tercet_dispatch.clock import clock
from tercet_dispatch.config import AgentOptions
from tercet_dispatch.language import Reading
from tercet_dispatch.language.extractor import MOST_NAMES_SHOWN
from tercet_dispatch.language.extractor import PROMPTS as CASE_PROMPTS
from tercet_dispatch.model import distflow, linearised
from tercet_dispatch.spec import Problem
from tercet_dispatch.spec.wording import equipment, understood
from tercet_dispatch.verify import Operation
from tercet_llm import Client, Prompts, code_block

logger = logging.getLogger("tercet.dispatch")

PROMPTS = Path(__file__).parent / "prompts"
REPAIRS = 3


@dataclass(frozen=True)
class Agents:
    options: AgentOptions
    client: Client
    without: Collection[str] = ()  # the benchmark's ablations
    sample: int = 0
    cluster: Cluster | None = None  # runs the solver and the sandbox; the model is asked from here

    def work(self, reading: Reading, compiled: Operation, executor: Executor) -> AgentWork:
        """`compiled` is the compiler's schedule for the part of the request that the spec holds."""
        limits = Limits(seconds=self.options.sandbox_seconds, memory_mb=self.options.sandbox_memory_mb)
        sandbox = Sandbox(limits, allow_unisolated=self.options.allow_unisolated, cluster=self.cluster)
        library = load_examples(self.options.examples)
        prompts = Prompts(PROMPTS, self.options.prompts)
        case, briefing = self._case(compiled.problem), self._briefing(prompts, reading, compiled.problem)

        formulation = Formulation(briefing, queries=(reading.request or briefing,))
        if "formulator" not in self.without:
            system = prompts.render(
                "formulator.md",
                case=case,
                briefing=briefing,
                knowledge=self._knows,
                equipment=equipment(compiled.problem),
                power_flow=(distflow if compiled.problem.suits_distflow else linearised).MATHEMATICS,
            )
            formulation = executor.run(
                formulate, self.client.conversation(system, sample=self.sample), prompts
            )
        examples = executor.run(self._choose_examples, library, formulation)

        predicate = None
        if not reading.is_whole:
            conversation = self.client.conversation(
                prompts.render("checker.md", case=case, is_phased=bool(compiled.problem.case.phased)),
                sample=self.sample,
            )
            predicate = executor.run(write_predicate, conversation, prompts, reading, sandbox, compiled)
        judge = Judge(sandbox, reading, compiled, predicate, (self.cluster or Executor()).run)
        return AgentWork(
            model=self.client.name,
            isolation=sandbox.isolation,
            mathematics="" if "formulator" in self.without else formulation.mathematics,
            examples=tuple(example.name for example in examples),
            predicate=predicate.code if predicate else None,
            attempts=executor.run(self._program, prompts, case, formulation, examples, judge),
        )

    @property
    def _knows(self) -> bool:
        return "knowledge" not in self.without

    def _case(self, problem: Problem) -> str:
        prompts = Prompts(CASE_PROMPTS, self.options.prompts)
        return prompts.render("case.md", case=problem.case, clock=clock, most=MOST_NAMES_SHOWN)

    def _briefing(self, prompts: Prompts, reading: Reading, problem: Problem) -> str:
        spec = reading.spec.to_json()
        if reading.objective_beyond:
            del spec["objective"]
        return prompts.render(
            "briefing.md",
            reading=reading,
            extracted="extractor" not in self.without,
            spec=json.dumps(spec, ensure_ascii=False),
            understood=understood(problem)[bool(reading.objective_beyond) :],
        )

    def _choose_examples(self, library: list[Example], formulation: Formulation) -> list[Example]:
        if "few_shot" in self.without:
            return []
        if "retrieval" in self.without:
            return fixed(library)
        return retrieve(library, formulation.queries, partial(self.client.embed, model=self.options.embedder))

    def _program(
        self, prompts: Prompts, case: str, formulation: Formulation, examples: list[Example], judge: Judge
    ) -> tuple[Attempt, ...]:
        system = prompts.render(
            "programmer.md",
            case=case,
            knowledge=self._knows,
            examples=examples,
            writes_rules=judge.reading.is_whole,
            is_phased=bool(judge.compiled.problem.case.phased),
        )
        conversation = self.client.conversation(system, sample=self.sample)
        question = prompts.render("programmer_task.md", mathematics=formulation.mathematics)
        attempts: list[Attempt] = []
        while len(attempts) <= (0 if "repair" in self.without else REPAIRS):
            logger.info("Code Programmer: attempt %d.", len(attempts) + 1)
            attempts.append(attempt := judge(code_block(conversation.ask(question, label="programmer"))))
            if attempt.failure is None:
                break
            logger.info("Rejected: %s.", attempt.failure)
            question = prompts.render("programmer_repair.md", failure=attempt.failure, detail=attempt.detail)
        return tuple(attempts)
