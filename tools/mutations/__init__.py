"""Breaks the extension on purpose, to show that the tests notice: `make mutations`."""
