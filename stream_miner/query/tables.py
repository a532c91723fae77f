"""`WITH TABLE … AS SELECT GIS`: a join of layers, run once at start-up on the layers in memory."""

from typing import Any

import numpy as np
import shapely
from lark import Token

from stream_miner.arrays import Flags, Ints
from stream_miner.config.layers import as_text
from stream_miner.config.resources import Resources
from stream_miner.query.cubes import select_members
from stream_miner.query.syntax import Mistake, Node, known
from stream_miner.query.values import compare, literal, operator_of

MAX_ROWS = 5_000_000

type Table = dict[str, Any]
"""Arrays of objects, by column."""
type _Rows = dict[str, Ints]

_PREDICATES = {
    **{name: name for name in ("intersects", "contains", "within", "touches", "crosses", "overlaps", "disjoint")},
    **{name: name for name in ("equals", "covers")},
    **dict.fromkeys(("coveredBy", "containedBy"), "covered_by"),
}


def is_geometry(values: Any) -> bool:
    return len(values) == 0 or isinstance(values[0], shapely.Geometry)


class Tables:
    """The configured layers, and the tables that a query has defined so far."""

    def __init__(self, resources: Resources) -> None:
        self._cubes = resources.cubes
        self._tables: dict[str, Table] = {}
        for name, layer in resources.layers.items():
            columns = {**layer.attributes, "ID": layer.ids, **dict.fromkeys(("the_geom", "geom"), layer.geometries)}
            self._tables[name] = {
                column: np.fromiter(values, object, len(values)) for column, values in columns.items()
            }

    def column(self, node: Node, among: Any = None) -> Any:
        table = self._tables[known(node.children[0], among or self._tables, "layer or table")]
        return table[known(node.children[1], table, "column")]

    def define(self, node: Node) -> None:
        name, columns, selected, sources, where = node.children
        if name in self._tables:
            raise Mistake(name, f"there is already a layer or table {str(name)!r}")
        if len(columns.children) != len(selected.children):
            raise Mistake(selected, f"the table has {len(columns.children)} columns, so select as many")
        names = list(dict.fromkeys(known(source, self._tables, "layer or table") for source in sources.children))
        for column in (*selected.children, *where.find_data("column")):
            self.column(column, names)
        for membership in where.find_data("membership"):
            known(membership.children[0], names, "layer or table")
        top = where.children
        rows = self._join(sources, names, top[0].children if top and top[0].data == "both" else top)
        # Only the set of rows ever matters, so DISTINCT is always applied.
        picked = np.unique(np.stack([rows[column.children[0]] for column in selected.children]), axis=1)
        self._tables[str(name)] = {
            str(title): self.column(column)[own]
            for title, column, own in zip(columns.children, selected.children, picked, strict=True)
        }

    def _join(self, sources: Node, names: list[str], conditions: list[Node]) -> _Rows:
        """Add a source at a time, through a spatial index where a predicate ties it to those before."""
        rows: _Rows = {}
        while names:
            ties = {name: tie for name in names if (tie := self._tie(name, rows, conditions))}
            name = next(iter(ties), names[0])
            names = [other for other in names if other != name]
            own = {name: np.arange(len(next(iter(self._tables[name].values()))))}
            own, conditions = self._filter(own, conditions)
            count = len(next(iter(rows.values()))) if rows else 1
            if name in ties:
                new, old = (self._shapes(column, {**rows, **own}) for column in ties[name])
                left, right = shapely.STRtree(new).query(old)
            elif count * len(own[name]) <= MAX_ROWS:
                left, right = np.divmod(np.arange(count * len(own[name])), max(len(own[name]), 1))
            else:
                raise Mistake(sources, f"this joins over {MAX_ROWS:,} rows; tie the layers with a spatial predicate")
            if len(left) > MAX_ROWS:
                raise Mistake(sources, f"this joins over {MAX_ROWS:,} rows")
            rows = {**{other: picked[left] for other, picked in rows.items()}, name: own[name][right]}
            rows, conditions = self._filter(rows, conditions)
        return rows

    def _tie(self, name: str, rows: _Rows, conditions: list[Node]) -> list[Node] | None:
        for condition in conditions:
            if condition.data == "predicate" and condition.children[0].lower() != "disjoint":
                for new, old in (condition.children[1:], condition.children[:0:-1]):
                    if new.children[0] == name and old.children[0] in rows:
                        return [new, old]
        return None

    def _filter(self, rows: _Rows, conditions: list[Node]) -> tuple[_Rows, list[Node]]:
        """Apply the conditions that these sources are enough for, and return the others."""
        left = []
        for condition in conditions:
            needed = {node.children[0] for kind in ("column", "membership") for node in condition.find_data(kind)}
            if needed <= rows.keys():
                passed = self._test(condition, rows)
                rows = {name: picked[passed] for name, picked in rows.items()}
            else:
                left.append(condition)
        return rows, left

    def _test(self, node: Node, rows: _Rows) -> Flags:
        if node.data in ("both", "either"):
            join = np.logical_and if node.data == "both" else np.logical_or
            return np.asarray(join.reduce([self._test(child, rows) for child in node.children]))
        if node.data == "negation":
            return ~self._test(node.children[0], rows)
        if node.data == "predicate":
            name, one, two = node.children
            spelled = next((other for other in _PREDICATES if other.lower() == name.lower()), None)
            predicate = getattr(shapely, _PREDICATES[spelled or known(name, _PREDICATES, "predicate")])
            return np.asarray(predicate(self._shapes(one, rows), self._shapes(two, rows)))
        if node.data == "membership":
            return self._is_member(node.children[0], node.children[1], rows)
        column, symbol, other = node.children
        values = self.column(column)[rows[column.children[0]]]
        others = (
            [literal(other)] * len(values) if isinstance(other, Token) else self.column(other)[rows[other.children[0]]]
        )
        return np.array([compare(one, operator_of(symbol), two) for one, two in zip(values, others, strict=True)], bool)

    def _is_member(self, name: Token, query: Node, rows: _Rows) -> Flags:
        cube, members = select_members(query, self._cubes)
        table = self._tables[name]
        key = cube.settings.keys.get(name, "ID")
        every = {
            value
            for levels in cube.settings.dimensions.values()
            for column in levels.values()
            for value in cube.facts[column]
        }
        if every.isdisjoint(map(as_text, table.get(key, ()))):
            raise Mistake(
                name, f"no {key!r} of {str(name)!r} is in the cube; set the cube's `keys.{name}` to an attribute"
            )
        return np.array([as_text(value) in members for value in table[key][rows[name]]], bool)

    def _shapes(self, column: Node, rows: _Rows) -> Any:
        if not is_geometry(values := self.column(column)):
            raise Mistake(column, "a spatial predicate needs a geometry, such as the_geom")
        shapely.prepare(values)
        return values[rows[column.children[0]]]
