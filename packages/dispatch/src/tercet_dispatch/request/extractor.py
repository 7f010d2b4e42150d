"""The Information Extractor of arXiv 2507.21162, with an audit of what it returns."""

from pathlib import Path

from tercet_core import InputError
from tercet_dispatch.case import Case
from tercet_dispatch.clock import clock
from tercet_dispatch.language.reading import Objection, Reading, RefusalError, check_length
from tercet_dispatch.request.accounting import audit
from tercet_dispatch.request.evidence import Evidence
from tercet_dispatch.request.extraction import Extraction
from tercet_dispatch.request.second_opinion import disagreements
from tercet_dispatch.request.sense import contradictions
from tercet_dispatch.request.suggestions import OBJECTIVE_WORDING, wording_like
from tercet_dispatch.spec import pose
from tercet_llm import BadReplyError, Client, IncompleteReplyError, Message, Prompts

PROMPTS = Path(__file__).parent / "prompts"
MOST_NAMES_SHOWN = 150


def extract(
    request: str, case: Case, client: Client, prompts: Path | None = None, sample: int = 0
) -> Reading:
    """Raises `RefusalError` unless the model's reading accounts for every clause and number."""
    check_length(request)
    reader, evidence = client.name, Evidence(request, case)
    objections: list[Objection] = []

    def validate(extraction: Extraction) -> None:
        objections[:] = [] if extraction.unclear else _faults(extraction, evidence)
        if objections:
            raise ValueError("; ".join(str(objection).strip() for objection in objections))

    system = Prompts(PROMPTS, prompts).render("extractor.md", case=case, clock=clock, most=MOST_NAMES_SHOWN)
    messages = [Message(role="system", content=system), Message(role="user", content=request)]
    try:
        extraction = client.typed(messages, Extraction, validate=validate, label="extractor", sample=sample)
    except BadReplyError as error:
        if not objections or isinstance(error, IncompleteReplyError):
            raise  # the model never finished a reading, which says nothing about the request
        raise _refusal(reader, objections, evidence) from None

    if extraction.unclear:
        raise _refusal(
            reader, [Objection(d.quote, d.why, d.suggestion) for d in extraction.unclear], evidence
        )
    if extraction.objective is None:
        raise RefusalError(
            reader, [Objection(request, "it does not say what to minimise", OBJECTIVE_WORDING)]
        )
    problem = pose(case, extraction.spec())
    # These are not sent back for repair: a model that is told which answer passes will give it.
    doubts = [
        *disagreements(extraction, problem, evidence),
        *(Objection(request, why) for why in contradictions(problem)),
    ]
    if doubts:
        raise _refusal(reader, doubts, evidence)
    return Reading(
        request,
        problem.spec,
        reader,
        notes=tuple(f'"{part.quote}" is background, and asks for nothing.' for part in extraction.context),
        beyond=tuple(part.quote for part in extraction.beyond_spec),
        objective_beyond=extraction.objective_beyond.quote if extraction.objective_beyond else None,
    )


def _faults(extraction: Extraction, evidence: Evidence) -> list[Objection]:
    try:
        pose(evidence.case, extraction.spec(), origin="it does not fit the case")
    except InputError as error:
        return [Objection(evidence.request, str(error))]
    return list(audit(extraction, evidence))


def _refusal(reader: str, objections: list[Objection], evidence: Evidence) -> RefusalError:
    return RefusalError(
        reader,
        [
            Objection(o.words, o.why, o.suggestion or wording_like(evidence.tokens(o.words)))
            for o in objections
        ],
    )
