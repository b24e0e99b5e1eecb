"""Runs PostgreSQL's own tests with pg_upkeep preloaded: `make server-suites`.

__main__.py    chooses the tests, resumes a run, and records it
schedules.py   the regression and isolation suites
tap.py         the TAP tests
exceptions.py  what some TAP tests need, and which of them must reach the engine
trial.py       the server under test, and what its logs say of a test
"""
