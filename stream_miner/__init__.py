"""Finds movement patterns in live GPS feeds.

`mine`, `replay` and `trips` take a table or a log, and `subscribe` reads what workers publish.
"""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from stream_miner.errors import InputError, ServiceError

if TYPE_CHECKING:
    from stream_miner.api.live import subscribe
    from stream_miner.api.mining import mine, replay, trips
    from stream_miner.api.results import Patterns, RejectionWarning, Replay, RunWarning, Trips, to_geopandas
    from stream_miner.api.tables import Rows, episodes
    from stream_miner.config import Config
    from stream_miner.model.events import Event
    from stream_miner.plan import load_config

__all__ = [
    "Config",
    "Event",
    "InputError",
    "Patterns",
    "RejectionWarning",
    "Replay",
    "Rows",
    "RunWarning",
    "ServiceError",
    "Trips",
    "episodes",
    "load_config",
    "mine",
    "register_function",
    "replay",
    "subscribe",
    "to_geopandas",
    "trips",
]

_HOMES = {
    "api.live": ("subscribe",),
    "api.mining": ("mine", "replay", "trips"),
    "api.results": ("Patterns", "RejectionWarning", "Replay", "RunWarning", "Trips", "to_geopandas"),
    "api.tables": ("Rows", "episodes"),
    "config": ("Config",),
    "plan": ("load_config",),
    "model.events": ("Event",),
}


if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> Any:
        """Each name is imported when it is first used, because the command line imports this package to print help."""
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def register_function[F: Callable[..., Any]](function: F, name: str | None = None) -> F:
    """Make a function callable in the queries of configurations that are loaded afterwards. Also a decorator.

    It gets the attribute's value and then the further arguments, and must always give the same answer for them.
    """
    from stream_miner.query.functions import register

    register(name or function.__name__, function)
    return function
