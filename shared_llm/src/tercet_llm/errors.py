"""The failures that a caller may want to tell apart from the rest."""

from tercet_core import TercetError

NEEDS_MODEL = "needs a model. Give --model, or set TERCET_MODEL"


class BadReplyError(TercetError):
    """The model answered, but not with anything usable. `problem` is the last complaint."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.problem = problem

    def __str__(self) -> str:
        return f"The model gave no usable reply: {self.problem.rstrip('.')}."


class IncompleteReplyError(BadReplyError):
    """The reply was cut off, refused or filtered. `text` is what came before that."""

    def __init__(self, problem: str, text: str = "") -> None:
        super().__init__(problem)
        self.text = text


class BudgetError(TercetError):
    """The next call would break the cap on calls or on cost, so it was not made."""


class PromptTooLongError(TercetError):
    """The prompt does not fit the model's context."""
