"""Benchmarks. Each module prints its own table; `docs/performance.md` has the current figures."""
