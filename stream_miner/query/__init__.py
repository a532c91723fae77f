"""The query language: RE-SPaM++ expressions, with Piet-QL tables. A query is parsed, and never run as code."""

from stream_miner.query.compiled import Query, compile_query

__all__ = ["Query", "compile_query"]
