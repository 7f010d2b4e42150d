"""What went wrong at an endpoint, told in words a person can act on, and whether to try again."""

import logging
import math
import random
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from time import sleep, time

import tenacity

from tercet_core import InputError, TercetError
from tercet_core.executor import Out
from tercet_llm.client.redaction import redact_error
from tercet_llm.errors import PromptTooLongError

logger = logging.getLogger("tercet.llm")

FIRST_WAIT_S = 1.0
LONGEST_WAIT_S = 120.0
LIBRARY_PREFIX = re.compile(r"^(?:litellm\.\w+: ?|\w+Error: |\w+Exception ?- ?)+")
NO_QUOTA = re.compile(r"insufficient_quota|exceeded your current quota|credit balance is too low", re.I)
NO_REPLY = re.compile(r"invalid response|no 'choices'", re.I)
TOO_LONG = re.compile(r"context.(length|window|size)|prompt is too long|max_model_len", re.I)
RETRY_DELAY = re.compile(r"""retryDelay['"]:\s*['"]([\d.]+)s""")
# Failures that leave a request delivered and its reply unread.
BROKEN_OFF = re.compile(r"RemoteProtocolError|ReadError")
GATEWAY_GAVE_UP = (504, 524)


class PassingFaultError(TercetError):
    """The same request may succeed later."""

    def __init__(self, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class LostReplyError(PassingFaultError):
    """The model may have written a reply that never arrived, and the provider may charge for it."""


class FilteredError(TercetError):
    """The provider's filter turned the request down. Some send that as an error, and not as a reply."""


class RejectedRequestError(TercetError):
    """The endpoint objects to something in the request, and may accept a plainer one."""


def diagnose(error: Exception, where: str, key_variable: str, has_key: bool) -> TercetError:
    """Turn whatever LiteLLM raised into an error that holds no key."""
    causes = list(_causes(error))
    kinds = " ".join(type(cause).__name__ for cause in causes)
    full_text = " ".join(f"{cause} {getattr(cause, 'code', '')}" for cause in causes)
    status = getattr(error, "status_code", None)
    said = LIBRARY_PREFIX.sub("", " ".join(redact_error(str(error)).split()))[:400].rstrip(".")
    said = f" ({said})" if said else ""
    retry_after_s = _retry_after_s(error, f"{full_text} {[getattr(cause, 'body', '') for cause in causes]}")

    if "ConnectError" in kinds or "ConnectTimeout" in kinds:
        return PassingFaultError(f"{where}: cannot be reached{said}. Check the server and --api-base.")
    if "Timeout" in kinds and status in (None, 408):
        return LostReplyError(f"{where}: no reply in time. Raise --timeout-s.")
    if "LocalProtocolError" in kinds or "UnicodeEncodeError" in kinds:
        return InputError(f"{where}: the key cannot be sent. Check {key_variable} for stray characters.")
    if "ContentPolicyViolation" in kinds:
        return FilteredError(f"{where}: filtered the request{said}.")
    if status in (401, 403) and not has_key:
        return InputError(f"{where}: needs a key{said}. Set {key_variable}.")
    if status in (401, 403):
        return TercetError(f"{where}: refused access{said}. Check {key_variable}.")
    # Some providers word a limit per minute as a quota, but then they say when to retry.
    if status == 402 or (NO_QUOTA.search(full_text) and retry_after_s is None and "retry" not in full_text):
        return TercetError(f"{where}: the quota is used up{said}. Add credit, or choose another --model.")
    if status == 404:
        return TercetError(f"{where}: no such model or address{said}. Check --model and --api-base.")
    if status == 413 or "ContextWindowExceeded" in kinds or TOO_LONG.search(full_text):
        return PromptTooLongError(
            f"{where}: the prompt does not fit the model's context{said}. "
            "Choose a model with a longer context."
        )
    if status == 429:
        return PassingFaultError(f"{where}: too many requests{said}. Lower --concurrency.", retry_after_s)
    if status == 501 or (status in range(400, 500) and status != 409) or "response_format" in full_text:
        return RejectedRequestError(f"{where}: rejected the request{said}.")
    if status in (None, 200) or "JSONDecodeError" in kinds or NO_REPLY.search(full_text):
        return LostReplyError(f"{where}: sent something other than a reply{said}. Check --api-base.")
    is_lost = status in GATEWAY_GAVE_UP or BROKEN_OFF.search(kinds)
    return (LostReplyError if is_lost else PassingFaultError)(f"{where}: failed{said}.", retry_after_s)


def with_retries(attempt: Callable[[], Out], retries: int) -> Out:
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(PassingFaultError),
        stop=tenacity.stop_after_attempt(retries + 1),
        wait=_wait_s,
        before_sleep=_announce,
        sleep=sleep,
        reraise=True,
    )(attempt)


def _wait_s(state: tenacity.RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after_s", None)
    # The spread keeps threads that failed together from coming back together.
    back_off = FIRST_WAIT_S * 2.0 ** min(state.attempt_number - 1, 10) * random.SystemRandom().uniform(1, 1.5)
    return min(back_off if asked is None else asked, LONGEST_WAIT_S)


def _announce(state: tenacity.RetryCallState) -> None:
    fault = state.outcome and state.outcome.exception()
    logger.warning("%s Trying again in %.0f s.", fault, state.upcoming_sleep)


def _retry_after_s(error: Exception, body: str) -> float | None:
    """The wait that the provider asks for, from the most exact place that holds one."""
    headers = getattr(error, "litellm_response_headers", None) or {}
    standard, in_body = headers.get("retry-after", ""), RETRY_DELAY.search(body)
    readings: list[Callable[[], float]] = [
        lambda: float(headers.get("retry-after-ms", "")) / 1000,  # OpenAI and Azure
        lambda: mktime_tz(date) - time() if (date := parsedate_tz(standard)) else float(standard),
        lambda: float(in_body[1] if in_body else ""),  # Gemini
    ]
    for read in readings:
        with suppress(ValueError, OverflowError):
            if not math.isnan(seconds := read()):
                return max(seconds, 0.0)
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """LiteLLM reports a refused connection as status 500; the truth is further down the chain."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
