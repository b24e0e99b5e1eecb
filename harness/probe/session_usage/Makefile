# A library for the tests and benchmarks, which build it without installing it.

MODULE_big = session_usage
OBJS = session_usage.o

include $(top)/mk/pgxs.mk
