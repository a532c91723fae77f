"""Sorts a stretch's possible supporters by when they pass its two ends, which costs far less than a walk.

A trip that does not pass the start and later the end, within the window, is no supporter. One that covers
about the stretch's length in between nearly always is, and a bound loses little by *presuming* so. Only the
*doubtful* rest are worth walking.
"""

from stream_miner.arrays import Records, Words
from stream_miner.jit.decorators import leaf
from stream_miner.jit.prefetch import prefetch
from stream_miner.miners.routes.grid import look_up
from stream_miner.miners.routes.index import EVERY_ENTRY, Index, list_near, put
from stream_miner.miners.routes.match import Reach


@leaf
def presume(index: Index, stretch: Records, reach: Reach, among: Words, doubtful: Words) -> int:
    """Keep in `among` the trips that pass both ends in order, and put the doubtful ones into `doubtful` too.

    The others are `index.followers[:n]`, for the n that is returned. No match of one starts after its tally's `goal`.
    """
    tallies, followers, (lines, vertices), count = index.tallies, index.followers, index.store, 0
    entries = index.grid.entries[look_up(index.grid, stretch[-1], EVERY_ENTRY, reach)]
    for at in index.near[: list_near(index, entries, among, True)]:
        line, tally = entries[at]["line"], tallies[entries[at]["line"]]
        if tally["entries"] == 0:
            followers[count], count = line, count + 1
            tally["entries"], tally["origin"], tally["goal"] = 1, entries[at]["segment"], -1
            prefetch(vertices, lines[line]["base"] + tally["origin"])
    entries = index.grid.entries[look_up(index.grid, stretch[0], EVERY_ENTRY, reach)]
    for at in index.near[: list_near(index, entries, among, True)]:
        line, segment, tally = lines[entries[at]["line"]], entries[at]["segment"], tallies[entries[at]["line"]]
        if tally["entries"] and tally["goal"] < 0 and line["first"] <= segment <= tally["origin"]:
            tally["goal"] = segment
            prefetch(vertices, line["base"] + segment)
    length_mm = stretch[-1]["along_mm"] - stretch[0]["along_mm"]
    leeway_mm = 2000 * reach.radius_m + 2 * length_mm / (len(stretch) - 1)
    among[:], doubtful[:], presumed = 0, 0, 0
    for slot in followers[:count]:
        tally, base = tallies[slot], lines[slot]["base"]
        tally["entries"] = 0
        if tally["goal"] >= 0:
            covered_mm = vertices[base + tally["origin"]]["along_mm"] - vertices[base + tally["goal"]]["along_mm"]
            is_doubtful = abs(covered_mm - length_mm) > leeway_mm
            put(among, slot, True)
            put(doubtful, slot, is_doubtful)
            followers[presumed], presumed = slot, presumed + (not is_doubtful)
    return presumed
