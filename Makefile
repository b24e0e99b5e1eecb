# Builds and installs the extension and the program for the server that PG_CONFIG
# names, and runs the demo, the tests and the benchmarks on private servers.

PG_CONFIG ?= pg_config
PYTHON ?= python3
PARTS = extension cli

# The sources are beside this file, and build/ is in the current directory.  They differ for
# `make -f SOURCE/Makefile`, which is how pg_buildext runs us.
top := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
top_from_part = $(if $(filter /%,$(top)),$(top),$(patsubst %/.,%,../../../$(top)))

# The parts are built in another directory, where a relative path would not hold.
pg_config = $(if $(findstring /,$(PG_CONFIG)),$(abspath $(PG_CONFIG)),$(PG_CONFIG))

# Each server and set of flags has a build directory, so that objects never mix.
build = build/$(firstword $(shell { $(pg_config); echo '$(COPT)'; } 2>/dev/null | cksum))

.PHONY: all install uninstall print-flags print-objects
.PHONY: installcheck server-suites mutations clean demo test bench lint format venv
.NOTPARALLEL:

all install uninstall print-flags print-objects:
	@command -v $(pg_config) >/dev/null || { \
		echo "$(PG_CONFIG) was not found: set PG_CONFIG to the pg_config of PostgreSQL 17, 18 or 19" >&2; exit 1; }
	@for part in $(PARTS); do \
		mkdir -p $(build)/$$part && \
		$(MAKE) --no-print-directory -C $(build)/$$part -f $(top_from_part)/$$part/Makefile \
			VPATH=$(top_from_part)/$$part top=$(top_from_part) PG_CONFIG=$(pg_config) $@ || exit; \
	done

include $(top)/mk/dist.mk $(top)/mk/deb.mk

clean:
	rm -rf build

demo: venv
	@.venv/bin/python -m tools.demo

test: venv
	.venv/bin/python -m pytest $(ARGS)

# Tests what `make install` put beside PG_CONFIG's server, in throwaway clusters.
installcheck: venv
	cd $(top) && .venv/bin/python -m pytest --pg-config=$(pg_config) $(ARGS)

# PostgreSQL's own suites, through the engine: see docs/testing.md.
server-suites: venv install
	.venv/bin/python -m tools.server_suites --pg-config=$(pg_config) $(ARGS)

mutations: venv
	.venv/bin/python -m tools.mutations $(ARGS)

.PHONY: patroni
patroni: venv
	.venv/bin/python -m pytest test/patroni -n 0 $(ARGS)

.PHONY: results
results: venv
	@.venv/bin/python -m tools.results $(ARGS)

.PHONY: sanitize
sanitize: venv
	.venv/bin/python -m tools.sanitize $(ARGS)

.PHONY: torture
torture: venv
	@.venv/bin/python -m tools.torture $(ARGS)

.PHONY: soak
soak: venv
	@.venv/bin/python -m tools.soak $(ARGS)

bench: venv
	@$(PYTHON) tools/environment.py bench
	@.venv/bin/python -m bench $(ARGS)

lint format: venv
	@$(PYTHON) tools/environment.py lint
	@.venv/bin/python -m tools.lint $(if $(filter format,$@),--fix) $(ARGS)

venv:
	@$(PYTHON) $(top)/tools/environment.py run
