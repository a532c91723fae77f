"""The one grammar of RE-SPaM++ and Piet-QL, and errors that point into a query."""

import difflib
from collections.abc import Iterable
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from stream_miner.errors import InputError

MAX_LENGTH = 20_000
MAX_DEPTH = 40

type Node = Any
"""A `lark.Tree`. The grammar below says which of its children are tokens and which are trees."""

_GRAMMAR = r"""
program: table* choice ";"?

?choice: chain ("|" chain)*
?chain: repeat ("." repeat)*
?repeat: atom REPEAT*
?atom: constraint | "(" choice ")"
constraint: "[" (test (_AND test)*)? "]"
test: term OPERATOR (TEXT | NUMBER | VARIABLE) | call
?term: NAME | TEXT | call
call: NAME "(" NAME ("," (column | TEXT | NUMBER))* ")"

table: "WITH"i "TABLE"i NAME "(" names ")" "AS"i "SELECT"i "GIS"i "DISTINCT"i? selected "FROM"i names where ";"
names: NAME ("," NAME)*
selected: "(" column ("," column)* ")" | column ("," column)*
where: ("WHERE"i either)?
?either: both ("OR"i both)*
?both: condition (_AND condition)*
?condition: "NOT"i condition -> negation
    | "(" either ")"
    | NAME "(" column "," column ")" -> predicate
    | column OPERATOR (column | TEXT | NUMBER) -> comparison
    | NAME "IN"i "(" cube ")" -> membership
column: NAME "." (NAME | TEXT)

cube: "SELECT"i "CUBE"i (level | filter) "FROM"i MEMBER ("slice"i path ("," path)*)*
filter: "filter"i "(" level "," path OPERATOR NUMBER ")"
level: MEMBER "." MEMBER "." "Members"i
path: MEMBER ("." MEMBER)+

_AND: /and\b|∧/i
REPEAT: /[*+?]/
OPERATOR: /!=|<>|<=|>=|[=<>]/
VARIABLE: /@\w+/
NAME: /[^\W\d]\w*/
MEMBER: /\[[^\]\n]+\]/
TEXT: /'(?:[^'\n]|'')*'|"[^"\n]*"|[‘`][^’'\n]*[’']/
NUMBER: /-?\d+(\.\d+)?/
%ignore /\s+/
%ignore /--[^\n]*/
"""

_WORDS = {
    "$END": "the end",
    "_AND": "AND",
    "REPEAT": "`*` `+` `?`",
    "OPERATOR": "a comparison such as =",
    "VARIABLE": "a @variable",
    "NAME": "a name",
    "MEMBER": "a [name]",
    "TEXT": "'quoted text'",
    "NUMBER": "a number",
}


class Mistake(Exception):
    """At an offset in the query."""

    def __init__(self, where: Token | Node | int, message: str) -> None:
        super().__init__(message)
        if isinstance(where, Tree):
            where = 0 if where.meta.empty else where.meta.start_pos
        self.offset = where if isinstance(where, int) else where.start_pos or 0

    def shown(self, text: str) -> InputError:
        start = text.rfind("\n", 0, self.offset) + 1
        line = text[start:].split("\n")[0].replace("\t", " ")
        column = self.offset - start
        number = text.count("\n", 0, start) + 1
        left = max(column - 80, 0)
        excerpt = f"\n    {line[left : left + 120]}\n    {' ' * (column - left)}^"
        return InputError(f"query, line {number}, column {column + 1}: {self}{excerpt}")


def known(token: Token, names: Iterable[str], what: str) -> str:
    """The token's name, which must be one of `names`."""
    name = text_of(token)
    names = sorted(names)
    if name in names:
        return name
    by_case = {other.lower(): other for other in names}
    nearest = difflib.get_close_matches(name.lower()[:100], list(by_case)[:20_000], n=1, cutoff=0)
    raise Mistake(token, f"unknown {what} {name!r}" + (f"; the nearest is {by_case[nearest[0]]!r}" if nearest else ""))


def text_of(token: Token) -> str:
    if token.type in ("TEXT", "MEMBER"):
        return token[1:-1].replace("''", "'") if token[0] == "'" else token[1:-1]
    return str(token)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="program", parser="lalr", propagate_positions=True)


def parse(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        raise Mistake(MAX_LENGTH, f"a query may have at most {MAX_LENGTH:,} characters")
    try:
        program = _parser().parse(text)
    except UnexpectedCharacters as error:
        problem = "this quote is never closed" if error.char in "'\"" else f"{error.char!r} cannot stand here"
        raise Mistake(error.pos_in_stream or 0, problem) from None
    except UnexpectedToken as error:
        expected = sorted(
            _WORDS.get(name) or f"`{_parser().get_terminal(name).pattern.value}`" for name in error.accepts
        )
        where = len(text.rstrip()) if error.token.type == "$END" else error.token
        hint = "; for either of two constraints, write […] | […]" if error.token.lower() == "or" else ""
        raise Mistake(where, f"expected {' or '.join(expected)}{hint}") from None
    level: list[Node] = [program]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in node.children if isinstance(child, Tree)]
    if level:
        raise Mistake(level[0], f"a query may nest at most {MAX_DEPTH} deep")
    return program
