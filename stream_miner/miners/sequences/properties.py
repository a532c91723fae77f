"""What an event says about a sequence."""

from typing import Annotated, TypedDict

from stream_miner.model.properties import CUT_TO_FIT, Count, doc


class SequenceProperties(TypedDict):
    places: Annotated[list[str], CUT_TO_FIT, doc("The places' ids, or their values of `level`, in order.")]
    support: Annotated[Count, doc("The members that make this sequence.")]
    legs_s: Annotated[
        list[float],
        CUT_TO_FIT,
        doc(
            "The supporters' median time from each stop's end to the next one's start; for passages, middle to middle."
        ),
    ]
