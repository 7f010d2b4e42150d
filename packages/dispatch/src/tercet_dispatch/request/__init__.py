"""From a plain-language request to a spec, by rules or by a model. A refusal beats a misreading."""

from tercet_dispatch.request.extractor import extract
from tercet_dispatch.request.grammar import read_by_rules
from tercet_dispatch.request.reading import Reading, RefusalError

__all__ = ["Reading", "RefusalError", "extract", "read_by_rules"]
