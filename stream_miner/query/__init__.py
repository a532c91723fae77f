"""The query language: RE-SPaM++ expressions, with Piet-QL tables. A query is parsed, and never run as code."""

from stream_miner.query.compiled import Query, QuerySettings, compile_query

__all__ = ["Query", "QuerySettings", "compile_query"]
