"""Which `Host` the map answers to.

Any site can point its own name at this machine, and its page could then read the fleet. It cannot do that with an
address, or with a name that the user vouches for.
"""

import ipaddress
import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from stream_miner.errors import InputError

_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")


def allowed_names(listening_on: str, listed: Iterable[str]) -> set[str]:
    """
    >>> sorted(allowed_names("depot", ["Fleet.example.org."]))
    ['depot', 'fleet.example.org', 'localhost']
    """
    names = {"localhost", _normal(listening_on)}
    for name in listed:
        if not (_NAME.fullmatch(_normal(name)) or _is_address(name)):
            raise InputError(f"--allow-host takes a name such as fleet.example.org, with no port or '*'; got {name!r}")
        names.add(_normal(name))
    return names


def is_allowed(host_header: str, names: set[str]) -> bool:
    try:
        name = urlsplit(f"//{host_header}").hostname
    except ValueError:
        return False
    return name is not None and (_normal(name) in names or _is_address(name))


def _normal(name: str) -> str:
    return name.lower().removesuffix(".")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
