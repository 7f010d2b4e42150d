"""Free words become plain sentences, and plain sentences a spec. A question beats a misreading."""

from tercet_dispatch.language.reading import Choice, QuestionError, Reading, RefusalError

__all__ = ["Choice", "QuestionError", "Reading", "RefusalError"]
