# A library for the tests alone.  test/engine/kit.py builds it, and loads it by its path.

MODULE_big = upkeep_probe
OBJS = probe.o solo_index.o dead_items_probe.o plan_probe.o pace_probe.o slow_spinlock.o
PG_CPPFLAGS = -I$(top)/extension

include $(top)/mk/pgxs.mk
