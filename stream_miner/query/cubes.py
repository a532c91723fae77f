"""`SELECT CUBE`: the members of a level, sliced and filtered by a measure that is summed up the hierarchy."""

from collections import defaultdict
from collections.abc import Iterable

from lark import Token

from stream_miner.config.resources import Cube
from stream_miner.query.syntax import Mistake, Node, known, text_of
from stream_miner.query.values import OPERATORS, operator_of


def select_members(query: Node, cubes: dict[str, Cube]) -> tuple[Cube, set[str]]:
    chosen, name, *slices = query.children
    cube = cubes[known(name, cubes, "cube")]
    dimension, level = (chosen.children[0] if chosen.data == "filter" else chosen).children
    levels = cube.settings.dimensions[known(dimension, cube.settings.dimensions, "dimension")]
    members = cube.facts[levels[known(level, levels, "level")]]
    rows: Iterable[int] = range(len(members))
    by_dimension = defaultdict(list)
    for path in slices:
        by_dimension[path.children[0]].append(_slice(cube, path))
    for paths in by_dimension.values():  # several members of one dimension add up
        rows = [row for row in rows if any(all(cube.facts[name][row] == own for name, own in path) for path in paths)]
    if chosen.data != "filter":
        return cube, {members[row] for row in rows}
    _, path, symbol, limit = chosen.children
    known(path.children[0], ["Measures"], "dimension")
    if len(path.children) > 2:
        raise Mistake(path.children[2], "a measure is [Measures].[NAME]")
    measure = cube.facts[cube.settings.measures[known(path.children[1], cube.settings.measures, "measure")]]
    sums: dict[str, float] = defaultdict(float, dict.fromkeys(members, 0.0))
    for row in rows:
        sums[members[row]] += measure[row]
    return cube, {member for member, total in sums.items() if OPERATORS[operator_of(symbol)](total, float(limit))}


def _slice(cube: Cube, path: Node) -> list[tuple[str, str]]:
    """The column and member of each step. A step may skip levels, or name the level of the next."""
    steps: list[Token] = path.children[1:]
    levels = list(cube.settings.dimensions[known(path.children[0], cube.settings.dimensions, "dimension")].items())
    found = []
    for step in steps:
        names = [name for name, _ in levels]
        if text_of(step) in names and step is not steps[-1]:
            levels = levels[names.index(text_of(step)) :]
            continue
        member = known(step, {value for _, column in levels for value in cube.facts[column]}, "member")
        depth = next(depth for depth, (_, column) in enumerate(levels) if member in cube.facts[column])
        found.append((levels[depth][1], member))
        levels = levels[depth + 1 :]
    return found
