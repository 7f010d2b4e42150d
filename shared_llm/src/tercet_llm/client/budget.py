"""Caps on calls, on cost and on calls in flight, which hold however many threads ask."""

import logging
import threading
from collections.abc import Callable, Iterable

from tercet_core import InputError
from tercet_llm.client.calls import Reply
from tercet_llm.client.faults import LostReplyError
from tercet_llm.client.log import CallRecord
from tercet_llm.client.options import ModelOptions
from tercet_llm.errors import BudgetError

logger = logging.getLogger("tercet.llm")


class Budget:
    """An attempt's cost is known only afterwards, so the most it can cost is set aside while it runs."""

    def __init__(self, options: ModelOptions, earlier: Iterable[CallRecord]) -> None:
        paid = [call.cost or call.most_cost or 0.0 for call in earlier if not (call.cached or call.replayed)]
        self._options = options
        self._calls = len(paid)
        self._spent = sum(paid)
        self._set_aside: list[float] = []
        self._told_price_unknown = False
        self._changed = threading.Condition()

    def spend(self, worst_cost: float | None, attempt: Callable[[], Reply], charges: list[float]) -> Reply:
        """Make an attempt once there is room for it, or raise BudgetError if there never will be.

        `charges` has an entry for each attempt of this call, and gains this one's.
        """
        held, is_retry = worst_cost or 0.0, bool(charges)
        with self._changed:
            if worst_cost is None:
                self._check_cap_without_price()
            self._changed.wait_for(lambda: self._has_room(held, is_retry))
            self._calls += not is_retry
            self._set_aside.append(held)
        cost = 0.0
        try:
            reply = attempt()
            cost = held if reply.cost is None else reply.cost
            return reply
        except LostReplyError:
            cost = held
            raise
        finally:
            charges.append(cost)
            with self._changed:
                self._set_aside.remove(held)
                self._spent += cost
                self._changed.notify_all()

    def _has_room(self, worst_cost: float, is_retry: bool) -> bool:
        max_calls, max_cost = self._options.max_calls, self._options.max_cost
        if max_calls is not None and self._calls >= max_calls and not is_retry:
            raise BudgetError(f"The cap on calls to the model, {max_calls}, is reached. Raise --max-calls.")
        if max_cost is not None and self._spent + worst_cost > max_cost:
            raise BudgetError(
                f"Up to ${self._spent:.4g} is spent and the next call could cost ${worst_cost:.4g}, which "
                f"would pass the cap of ${max_cost:g}. Raise --max-cost, or lower --max-tokens."
            )
        affordable = max_cost is None or self._spent + sum(self._set_aside) + worst_cost <= max_cost
        return affordable and len(self._set_aside) < self._options.concurrency

    def _check_cap_without_price(self) -> None:
        if self._options.max_cost is None:
            return
        unknown = f"The price of {self._options.model} is unknown"
        if self._options.max_calls is None:
            raise InputError(f"{unknown}, so --max-cost cannot stop it. Set --max-calls.")
        if not self._told_price_unknown:
            self._told_price_unknown = True
            logger.warning("%s, so only --max-calls is sure to stop it.", unknown)
