"""How large a message may be, and how a format refuses one."""

from typing import NamedTuple

from stream_miner.model.reasons import Reason

MAX_MESSAGE_BYTES = 16 << 20
MAX_VALUES = 1_000_000
"""In one message. Parsed, a value takes far more memory than its two or three bytes."""
MAX_POINTS = 100_000
"""In one message."""
MAX_FIELDS = 1000
"""At the top level of one point."""


class Refusal(NamedTuple):
    """Stands in the place of a message or a point."""

    reason: Reason
    detail: str = ""


MALFORMED = Refusal(Reason.malformed)
NOT_A_POINT = Refusal(Reason.not_a_point)
TOO_MANY_BYTES = Refusal(Reason.too_large, f"a message may have {MAX_MESSAGE_BYTES >> 20} MiB")
TOO_MANY_VALUES = Refusal(Reason.too_large, f"a message may have {MAX_VALUES:,} values")
TOO_MANY_POINTS = Refusal(Reason.too_large, f"a message may have {MAX_POINTS:,} points")
TOO_MANY_FIELDS = Refusal(Reason.too_large, f"a point may have {MAX_FIELDS:,} fields")
