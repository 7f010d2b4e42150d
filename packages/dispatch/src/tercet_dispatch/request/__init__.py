"""From a request to a spec, by rules, a tuned tagger or a model. A refusal beats a misreading."""

from tercet_dispatch.language.reading import Reading, RefusalError
from tercet_dispatch.request.extractor import extract
from tercet_dispatch.request.grammar import read_by_rules
from tercet_dispatch.request.offline import read_offline

__all__ = ["Reading", "RefusalError", "extract", "read_by_rules", "read_offline"]
