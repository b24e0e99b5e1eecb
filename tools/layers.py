"""The layers of the code, from top to bottom, which `make lint` enforces.

Each line is a layer. An entry is a folder, without its subfolders, or a single file without its
suffix. Code may use its own entry and those on lower lines, but no other entry of its own line.
"""

EXTENSION = """
    extension/module
    extension/scheduler
    extension/early
    extension/command
    extension/horizon  extension/prefetch  extension/vacuum
    extension/vacuum/heap  extension/vacuum/index
    extension/vacuum/btree
    extension/vacuum/run
    extension/vacuum/page
    extension/throttle  extension/evidence
    extension
    extension/compat
"""

PROGRAM = """
    cli
    cli/status  cli/vacuum  cli/rescue  cli/restore_wal
    cli/status/cluster
    cli/status/gather  cli/status/print  cli/status/rates
    cli/status/rules
    cli/status/facts  cli/status/settings
    cli/run
    cli/catalog
    cli/client
    cli/base
    extension/spool_layout  extension/engine_facts
"""

# Here an entry includes its subfolders.
PYTHON = """
    test
    bench  tools
    harness
"""
