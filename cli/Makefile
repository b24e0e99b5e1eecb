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

# bash-completion looks here for the completion of a program in bindir.
completiondir = $(dir $(bindir))share/bash-completion/completions

# The manual page is made from the program's help, without running the program.
help_sources = $(VPATH)/main.c $(shell grep -l 'help\[\] =' $(OBJS:%.o=$(VPATH)/%.c))

all: pg_upkeep.1
install: install-manual
uninstall: uninstall-manual

pg_upkeep.1: $(VPATH)/manual/pg_upkeep.1.in $(VPATH)/manual/manual.awk $(OBJS)
	$(CC) $(CPPFLAGS) -w -E -P $(help_sources) >help.i
	awk -v version=$(upkeep_version) -f $(VPATH)/manual/manual.awk help.i $< >$@

.PHONY: install-manual uninstall-manual
install-manual: pg_upkeep.1
	$(MKDIR_P) '$(DESTDIR)$(mandir)/man1' '$(DESTDIR)$(completiondir)'
	$(INSTALL_DATA) $< '$(DESTDIR)$(mandir)/man1/pg_upkeep.1'
	$(INSTALL_DATA) $(VPATH)/manual/completion.bash '$(DESTDIR)$(completiondir)/pg_upkeep'

uninstall-manual:
	rm -f '$(DESTDIR)$(mandir)/man1/pg_upkeep.1' '$(DESTDIR)$(completiondir)/pg_upkeep'
