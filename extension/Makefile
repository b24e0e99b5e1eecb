# The extension.  The top-level Makefile runs this in a build directory.

MODULE_big = pg_upkeep
OBJS = $(patsubst $(VPATH)/%.c,%.o,$(sort $(wildcard $(VPATH)/*.c $(VPATH)/*/*.c $(VPATH)/*/*/*.c)))
EXTENSION = pg_upkeep

# Each directory in sql/ holds the parts of one script.
DATA_built = $(patsubst $(VPATH)/sql/%/,pg_upkeep--%.sql,$(wildcard $(VPATH)/sql/*/))

include $(top)/mk/pgxs.mk

.SECONDEXPANSION:
pg_upkeep--%.sql: $$(sort $$(wildcard $(VPATH)/sql/$$*/*.sql))
	cat $^ >$@
