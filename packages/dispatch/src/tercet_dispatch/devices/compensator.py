"""A static var compensator."""

from pydantic import field_validator

from tercet_dispatch.devices.device import Device


class Compensator(Device, type="svc"):
    """A compensator has no active power: $p_t = 0$."""

    noun = "SVC"

    p_max_kw: float = 0.0
    q_max_kvar: float

    @field_validator("p_max_kw")
    @classmethod
    def _is_zero(cls, kw: float) -> float:
        if kw:
            raise ValueError("an svc has no active power. Set p_max_kw to 0")
        return kw
