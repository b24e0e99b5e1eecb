"""Private servers and the scripts behind `make demo` and `make lint`."""
