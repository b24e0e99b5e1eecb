# A library for the tests and benchmarks, which build it without installing it.

MODULE_big = burner
OBJS = burner.o

include $(top)/mk/pgxs.mk
