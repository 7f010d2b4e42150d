"""Telling the user's own requests from those that another site's page makes their browser send."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit


def is_own(host: str | None, origin: str | None, names: Collection[str] = ()) -> bool:
    """Whether a request with these Host and Origin headers may be answered without a password.

    A site can point its own name at this machine (DNS rebinding), but never an address or `localhost`.
    A page from elsewhere names itself as the origin. The port is free, since a tunnel changes it.
    """
    host = (host or "").lower()
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        return False
    try:
        name = urlsplit(f"//{host}").hostname or ""
        if name not in ("localhost", *map(str.lower, names)) and not name.endswith(".localhost"):
            ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
