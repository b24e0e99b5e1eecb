# Includes PGXS for one part of the project, and makes it work with the compiler
# that this machine has.  The part sets top, OBJS and PGXS's variables first.

server_version := $(word 2,$(shell $(PG_CONFIG) --version))
server_major := $(shell echo '$(server_version)' | sed 's/[^0-9].*//')
ifeq ($(filter 17 18 19,$(server_major)),)
$(error pg_upkeep needs PostgreSQL 17, 18 or 19, but $(PG_CONFIG) belongs to $(server_version); set PG_CONFIG)
endif

# 17.0 has no safe way to update a catalog row in place, and 17.1 has a binary interface of its own.
ifneq ($(filter 17.0 17.1 17beta% 17rc%,$(server_version)),)
$(error pg_upkeep needs 17.2 or later, but $(PG_CONFIG) belongs to $(server_version); install a newer minor release)
endif

# The betas of 19 lock the visibility map in another way, which the compiler cannot notice.
ifneq ($(filter 19beta% 19devel,$(server_version)),)
$(error pg_upkeep needs 19rc1 or later, but $(PG_CONFIG) belongs to $(server_version); install a newer release)
endif

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error $(PGXS) is missing: install the server's development package)
endif

include $(top)/mk/version.mk

# mk/include comes last, so it only supplies what the system lacks.
PG_CPPFLAGS += -I$(VPATH) -DUPKEEP_VERSION='"$(upkeep_version)"' -idirafter $(top)/mk/include

# Nothing here is worth inlining into a query, and bitcode needs the packager's clang.
override with_llvm = no

include $(PGXS)

# A server's makefiles record the compiler that built it, and that compiler's warnings.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = cc
endif
rejected_warnings := $(shell for flag in $(filter -W%,$(CFLAGS)); do \
	$(CC) -Werror -Wall $$flag -E -x c /dev/null >/dev/null 2>&1 || echo $$flag; done)
server_cflags := $(filter-out $(rejected_warnings),$(CFLAGS))

override CFLAGS = $(server_cflags) -Wextra -Wno-unused-parameter -Wno-sign-compare \
	-Wno-declaration-after-statement -MMD -MP

# PostgreSQL's headers are exempt from our warnings.  Such directories are searched after all
# others, so the client library's must be among them: Debian's has a c.h and a pg_config.h of
# the newest major version, which must not be found before the server's own.
override CPPFLAGS += $(addprefix -isystem ,$(includedir_server) $(includedir_internal) $(includedir))

# Some servers record -O2 and -D_FORTIFY_SOURCE in CPPFLAGS, which would overrule COPT.
override CPPFLAGS += $(filter -O% -U%,$(COPT))

$(shell mkdir -p $(sort $(dir $(OBJS))))
$(OBJS): $(top)/extension/pg_upkeep.control
-include $(OBJS:.o=.d)

# For clang-tidy.
.PHONY: print-flags
print-flags:
	@echo $(CPPFLAGS)

# For the check of layers: the object files' directory, and then a line of their names.
.PHONY: print-objects
print-objects: $(OBJS)
	@pwd; echo $(OBJS)
