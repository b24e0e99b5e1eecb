# `make dist`: the working tree as a source archive for PGXN.  It needs no git.

include $(top)/mk/version.mk

DISTDIR ?= build
dist_name = pg_upkeep-$(upkeep_version)
dist_sources = .ci .clang-format .clang-tidy .dockerignore .github .gitignore \
	Dockerfile LICENSE Makefile README.md \
	bench cli debian docs examples extension harness mk pyproject.toml test tools

.PHONY: dist
dist:
	@set -e; stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	(cd $(top) && find $(dist_sources) -name __pycache__ -prune -o -type f -print) >"$$stage/found"; \
	LC_ALL=C sort "$$stage/found" >"$$stage/files"; \
	sed 's/@VERSION@/$(upkeep_version)/' $(top)/mk/META.json.in >"$$stage/META.json"; \
	mkdir -p '$(DISTDIR)'; \
	tar -czf '$(DISTDIR)/$(dist_name).tar.gz' --transform 's,^,$(dist_name)/,' \
		--owner=0 --group=0 --numeric-owner --mode=u+w,go=u-w \
		-C $(top) -T "$$stage/files" -C "$$stage" META.json
	@echo '$(DISTDIR)/$(dist_name).tar.gz'
