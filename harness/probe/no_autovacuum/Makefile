# A library for the tests, which build it without installing it.

MODULE_big = no_autovacuum
OBJS = no_autovacuum.o

include $(top)/mk/pgxs.mk
