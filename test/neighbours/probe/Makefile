# A library for the tests, which build it under several names without installing it.

MODULE_big = $(NAME)
OBJS = neighbour.o
PG_CPPFLAGS = -DNEIGHBOUR='"$(NAME)"'

include $(top)/mk/pgxs.mk
