"""Finds movement patterns in live GPS feeds."""

from collections.abc import Callable
from typing import Any, TypeVar

__all__ = ["register_function"]

_F = TypeVar("_F", bound=Callable[..., Any])


def register_function(function: _F, name: str | None = None) -> _F:
    """Make a function callable in the queries of configurations that are loaded afterwards. Also a decorator.

    It gets the attribute's value and then the further arguments, and must always give the same answer for them.
    """
    from stream_miner.query.functions import register

    register(name or function.__name__, function)
    return function
