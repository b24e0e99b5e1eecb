"""Private servers, sessions, workloads and probes: what test, bench and tools share."""
