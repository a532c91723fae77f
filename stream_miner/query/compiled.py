"""A query, ready to mine with: its automaton, and what each constraint says of a stop."""

from collections.abc import Callable
from functools import lru_cache
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
from lark import Token

from stream_miner.arrays import Floats, Ints, Records
from stream_miner.config.resources import Resources
from stream_miner.query.automaton import bound_before, fewest_stops, positions_of
from stream_miner.query.functions import answers, bind
from stream_miner.query.syntax import Mistake, Node, known, parse
from stream_miner.query.tables import Tables
from stream_miner.query.values import (
    OPERATORS,
    TIME_ATTRIBUTES,
    compare,
    encode,
    literal,
    operator_of,
    time_attribute,
    time_literal,
)
from stream_miner.spaces.interface import SHAPES_LOCK
from stream_miner.spaces.places import Places

MAX_VARIABLES = 4
TWO_OR_MORE = "[].[]+"


class Automaton(NamedTuple):
    """A state is one constraint of the query. These masks say which can begin a match, end it, and follow each."""

    first: int
    last: int
    follow: Ints
    uses: Ints
    """A row for each use of a variable: the state, the variable, the operator's place in `OPERATORS`."""
    with_variables: int
    """The states that have a use."""


class _Test(NamedTuple):
    state: int
    term: int
    symbol: str
    other: Any
    """A value; or for a variable, the number of its use."""
    is_variable: bool


class _Terms:
    """The attributes and calls that depend on one thing: the place, or the stop's times. Each is evaluated once."""

    def __init__(self) -> None:
        self.numbers: dict[Token | Node, int] = {}
        self.terms: list[tuple[str, Callable[[Any], Any] | None]] = []
        self.tests: list[_Test] = []

    def judge(self, attribute: Callable[[str], Any], uses: int) -> tuple[int, list[float]]:
        """The states that fail, and the value at each use of a variable (0 at the uses of other terms)."""
        values = [attribute(name) for name, _ in self.terms]
        values = [
            call(value) if call and value is not None else value
            for (_, call), value in zip(self.terms, values, strict=True)
        ]
        failed, held = 0, [0.0] * uses
        for test in self.tests:
            if test.is_variable:
                held[test.other] = encode(values[test.term])
            elif not compare(values[test.term], test.symbol, test.other):
                failed |= 1 << test.state
        return failed, held


class QuerySettings(NamedTuple):
    text: str | None
    """Without one, every sequence of two or more stops matches."""
    max_stops: int
    short_distance_m: float


class Query:
    def __init__(self, program: Node, places: Places, settings: QuerySettings, resources: Resources) -> None:
        self.places = places
        self._resources = resources
        self._short_distance_m = settings.short_distance_m
        self._tables = Tables(resources)
        self._of_place, self._of_time = _Terms(), _Terms()
        self._uses: list[tuple[int, Token, str]] = []
        for table in program.children[:-1]:
            self._tables.define(table)
        positions = positions_of(program.children[-1])
        if (fewest := fewest_stops(positions)) > settings.max_stops:
            raise Mistake(program.children[-1], f"a match needs {fewest} stops; raise `max_stops`")
        for state, constraint in enumerate(positions.constraints):
            for test in sorted(constraint.children, key=lambda test: test.children[1:2] != ["="]):
                self._add_test(state, *test.children)
        binds: list[set[str]] = [set() for _ in positions.constraints]
        for state, variable, symbol in self._uses:
            binds[state] |= {variable} if symbol == "=" else set()
        bound = [own | before for own, before in zip(binds, bound_before(positions, binds), strict=True)]
        follow = np.array(positions.follow, np.int64)
        with_variables = sum({1 << state for state, _, _ in self._uses})
        self.automaton = Automaton(positions.first, positions.last, follow, self._number_uses(bound), with_variables)
        self._judge_place = lru_cache(maxsize=1 << 20)(self._place)

    def judge(self, stops: Records) -> tuple[Ints, Floats]:
        """For each stop: the states whose constraints it meets, variables aside, and its value at each use."""
        uses = len(self._uses)
        failed, values = np.zeros(len(stops), np.int64), np.zeros((len(stops), uses))
        if len(stops) and self._of_place.tests:
            places, which = np.unique(stops["place"], return_inverse=True)
            masks, held = zip(*map(self._judge_place, places.tolist()), strict=True)
            failed = np.array(masks, np.int64)[which]
            values = np.array(held).reshape(len(places), uses)[which]
        if len(stops) and self._of_time.tests:
            masks, held = zip(*starmap(self._time, stops[["ts_ms", "tf_ms"]].tolist()), strict=True)
            failed |= np.array(masks, np.int64)
            values += np.array(held).reshape(len(stops), uses)
        return ~failed, values

    def _place(self, place: int) -> tuple[int, list[float]]:
        with SHAPES_LOCK:
            return self._of_place.judge(lambda name: self.places.attribute(place, name), len(self._uses))

    def _time(self, ts_ms: int, tf_ms: int) -> tuple[int, list[float]]:
        with SHAPES_LOCK:  # users' functions need not be safe for threads either
            return self._of_time.judge(
                lambda name: time_attribute(name, ts_ms, tf_ms, self._resources.zone), len(self._uses)
            )

    def _add_test(
        self, state: int, term: Token | Node, symbol: Token | None = None, other: Token | None = None
    ) -> None:
        is_call = not isinstance(term, Token)
        token = term if isinstance(term, Token) else term.children[1]
        name = known(token, {*self.places.names, *TIME_ATTRIBUTES}, "attribute")
        if name == "geom" and not is_call:
            raise Mistake(token, "geom can only be given to a function, such as containedBy")
        terms = self._of_time if name in TIME_ATTRIBUTES else self._of_place
        if term not in terms.numbers:
            terms.numbers[term] = len(terms.terms)
            call = (
                None if isinstance(term, Token) else bind(term, self._tables, self._resources, self._short_distance_m)
            )
            terms.terms.append((name, call))
        operator = operator_of(symbol) if symbol else "="
        is_variable = other is not None and other.type == "VARIABLE"
        value: Any = "true" if other is None else literal(other)
        if other is not None and is_variable:
            value = len(self._uses)
            self._uses.append((state, other, operator))
        elif other is not None and is_call:
            if operator in ("=", "!=") and (possible := answers(term)):
                value = known(other, possible, "result")
        elif other is not None:
            if name in TIME_ATTRIBUTES:
                value = time_literal(name, other, self._resources.zone)
            elif name in ("ID", "categoryName") and operator == "=" and (values := self.places.values(name)):
                value = known(other, values, name)
        terms.tests.append(_Test(state, terms.numbers[term], operator, value, is_variable))

    def _number_uses(self, bound: list[set[str]]) -> Ints:
        numbers: dict[str, int] = {}
        rows = []
        for state, variable, symbol in self._uses:
            if variable not in bound[state]:
                raise Mistake(
                    variable, f"{variable} may have no value here; give it one with = in an earlier constraint"
                )
            if numbers.setdefault(variable, len(numbers)) == MAX_VARIABLES:
                raise Mistake(variable, f"a query may have at most {MAX_VARIABLES} variables")
            rows.append((state, numbers[variable], list(OPERATORS).index(symbol)))
        return np.array(rows, np.int64).reshape(-1, 3)


def compile_query(settings: QuerySettings, places: Places, resources: Resources) -> Query:
    text = TWO_OR_MORE if settings.text is None else settings.text
    try:
        return Query(parse(text), places, settings, resources)
    except Mistake as mistake:
        raise mistake.shown(text) from None
