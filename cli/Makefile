# The pg_upkeep program.  The top-level Makefile runs this in a build directory.

PROGRAM = pg_upkeep
OBJS = $(patsubst $(VPATH)/%.c,%.o,$(sort $(wildcard $(VPATH)/*.c $(VPATH)/*/*.c $(VPATH)/*/*/*.c)))

# Debian keeps the static libraries with the server's modules, others beside libpq.
fe_utils := $(firstword $(wildcard $(addsuffix /libpgfeutils.a,$(shell $(PG_CONFIG) --pkglibdir --libdir))))

# The extension has a directory vacuum too, so its headers come after ours.
PG_CPPFLAGS = -I$(VPATH) -I$(top)/extension
PG_LIBS_INTERNAL = -L$(dir $(fe_utils)) -lpgfeutils $(libpq_pgport)

include $(top)/mk/pgxs.mk

ifeq ($(fe_utils),)
$(error libpgfeutils.a is missing from this PostgreSQL: install its static libraries, or build only the extension with PARTS=extension)
endif

# The server's own libraries (XML, Kerberos, ...) are not needed, and often not installed.
LIBS = -lpgcommon -lpgport -lm
