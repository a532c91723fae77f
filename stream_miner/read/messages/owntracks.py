"""OwnTracks: what its apps publish, and the `.rec` files of its Recorder."""

import re
from pathlib import PurePath

from stream_miner.model.reasons import Reason
from stream_miner.read.messages.fields import Fields, Preset, Values, speed_kmh
from stream_miner.read.messages.limits import NOT_A_POINT, Refusal

RECORDER_PREFIX = re.compile(rb"\d{4}-\d\d-\d\dT[\d:.]+Z\t[^\t\n]{0,100}\t")
"""Before each message of a `.rec` file: when it was stored, and its subtopic."""

_ENCRYPTED = Refusal(Reason.malformed, "an encrypted OwnTracks message; have the bridge decrypt it")


def topic_of_file(name: str) -> str:
    """For the messages that name no topic. The Recorder keeps a folder for each device, and a file for each month.

    >>> topic_of_file("store/rec/jane/phone/2015-08.rec.gz"), topic_of_file("logs/jane.rec")
    ('owntracks/jane/phone', 'jane')
    """
    path = PurePath(name)
    stem = path.name.partition(".")[0]
    if re.fullmatch(r"\d{4}-\d\d", stem):
        return "/".join(["owntracks", *path.parts[-3:-1]])
    return stem


def _other_types(fields: Fields) -> dict[int, Refusal]:
    kinds = enumerate(fields["_type"])
    return {row: _ENCRYPTED if kind == "encrypted" else NOT_A_POINT for row, kind in kinds if kind != "location"}


def _roles(fields: Fields) -> dict[str, Values]:
    """`tid` is two letters that anybody may choose, so it is never the id. `trip` is a distance."""
    topics = [
        own or (key and key.decode(errors="backslashreplace").strip('"'))  # Kafka Connect may write a key as JSON
        for own, key in zip(fields["topic"], fields.record_keys(), strict=True)
    ]
    times = {"time": fields["tst"], "device_time": fields["created_at"]}
    return {"id": topics, "lat": fields["lat"], "lon": fields["lon"], **times}


OWNTRACKS = Preset(
    recognises=lambda names: "_type" in names,
    refusals=_other_types,
    roles=_roles,
    speeds_kmh=lambda fields: [speed_kmh(kmh, 1.0) for kmh in fields["vel"]],
)
