"""The formats that `input.format` can name."""

from importlib import import_module

from stream_miner.errors import InputError
from stream_miner.read.messages.batch import Unpack
from stream_miner.read.messages.hfp import HFP
from stream_miner.read.messages.owntracks import OWNTRACKS
from stream_miner.read.messages.traccar import TRACCAR

PRESETS = {"traccar": TRACCAR, "owntracks": OWNTRACKS, "hfp": HFP}
"""JSON whose fields are known."""

NOT_JSON = {"gtfs-rt": "gtfs", "nmea": "nmea"}
"""The module of each format that needs a library from the `feeds` extra."""


def unpacker(name: str) -> Unpack:
    try:
        unpack: Unpack = import_module(f"{__package__}.{NOT_JSON[name]}").unpack
    except ModuleNotFoundError as error:
        raise InputError(f"the format {name} needs the module {error.name}; run `pip install '.[feeds]'`") from None
    return unpack
