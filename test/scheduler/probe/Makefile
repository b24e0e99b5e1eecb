# A library for the tests, which build it without installing it.

MODULE_big = scheduler_probe
OBJS = hours_probe.o patterns_probe.o policy_probe.o worker_lock.o
PG_CPPFLAGS = -I$(top)/extension

include $(top)/mk/pgxs.mk
