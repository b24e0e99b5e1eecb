# `make dist`: the working tree as a source archive for PGXN.  It needs no git.

top = .
include mk/version.mk

DISTDIR ?= build
dist_name = pg_upkeep-$(upkeep_version)
dist_sources = .ci .clang-format .clang-tidy .github .gitignore LICENSE Makefile README.md \
	bench cli docs examples extension harness mk pyproject.toml test tools

.PHONY: dist
dist:
	@set -e; stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	find $(dist_sources) -name __pycache__ -prune -o -type f -print >"$$stage/found"; \
	LC_ALL=C sort "$$stage/found" >"$$stage/files"; \
	sed 's/@VERSION@/$(upkeep_version)/' mk/META.json.in >"$$stage/META.json"; \
	mkdir -p '$(DISTDIR)'; \
	tar -czf '$(DISTDIR)/$(dist_name).tar.gz' --transform 's,^,$(dist_name)/,' \
		--owner=0 --group=0 --numeric-owner --mode=u+w,go=u-w \
		-T "$$stage/files" -C "$$stage" META.json
	@echo '$(DISTDIR)/$(dist_name).tar.gz'
