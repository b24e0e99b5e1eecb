"""Benchmarks. `make bench ARGS=--help` lists the suites."""
