"""Sorts a stretch's possible supporters by when they pass its two ends, which costs far less than to match them.

A trip that does not pass the start and later the end, within the window, is no supporter. One that travels about the
stretch's length in between nearly always is, so an upper bound on the support loses little by *presuming* that it is.
Only the rest, the *doubtful* trips, are worth matching against the stretch.
"""

from stream_miner.arrays import Records, Words
from stream_miner.jit.bits import put
from stream_miner.jit.decorators import leaf
from stream_miner.jit.prefetch import prefetch
from stream_miner.miners.matching.match import Reach
from stream_miner.miners.routes.index import EVERY_ENTRY, Index, list_near
from stream_miner.miners.routes.segment_grid import look_up


@leaf
def presume(index: Index, stretch: Records, reach: Reach, among: Words, doubtful: Words) -> int:
    """Keep in `among` the trips that pass both ends in order, and put the doubtful ones into `doubtful` too.

    The others are `index.followers[:n]`, for the n that is returned. No match of one starts after its tally's `goal`.
    """
    tallies, followers = index.tallies, index.followers
    lines, vertices = index.store
    count = 0
    entries = index.grid.entries[look_up(index.grid, stretch[-1], EVERY_ENTRY, reach)]
    for at in index.near[: list_near(index, entries, among, True)]:
        line = entries[at]["line"]
        tally = tallies[line]
        if tally["entries"] == 0:
            followers[count] = line
            count += 1
            tally["entries"] = 1
            tally["origin"], tally["goal"] = entries[at]["segment"], -1
            prefetch(vertices, lines[line]["base"] + tally["origin"])
    entries = index.grid.entries[look_up(index.grid, stretch[0], EVERY_ENTRY, reach)]
    for at in index.near[: list_near(index, entries, among, True)]:
        line = lines[entries[at]["line"]]
        segment = entries[at]["segment"]
        tally = tallies[entries[at]["line"]]
        if tally["entries"] and tally["goal"] < 0 and line["first"] <= segment <= tally["origin"]:
            tally["goal"] = segment
            prefetch(vertices, line["base"] + segment)
    length_mm = stretch[-1]["along_mm"] - stretch[0]["along_mm"]
    leeway_mm = 2000 * reach.radius_m + 2 * length_mm / (len(stretch) - 1)
    among[:] = 0
    doubtful[:] = 0
    presumed = 0
    for slot in followers[:count]:
        tally = tallies[slot]
        base = lines[slot]["base"]
        tally["entries"] = 0
        if tally["goal"] >= 0:
            covered_mm = vertices[base + tally["origin"]]["along_mm"] - vertices[base + tally["goal"]]["along_mm"]
            is_doubtful = abs(covered_mm - length_mm) > leeway_mm
            put(among, slot, True)
            put(doubtful, slot, is_doubtful)
            followers[presumed] = slot
            presumed += not is_doubtful
    return presumed
