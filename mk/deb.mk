# `make deb`: Debian packages for each supported major version whose postgresql-server-dev
# package is installed.  `make deb-check` tries them, and the Dockerfile, in Debian roots.
#
# The packages are built from the source archive, in a copy that also gets debian/changelog and
# debian/control.  Those two are not in the repository, since the first holds the version and
# the second this machine's major versions.

DEB_SUFFIX ?=
PG_SUPPORTED_VERSIONS ?= installed

deb_version = $(upkeep_version)$(DEB_SUFFIX)
deb_source = build/deb/pg-upkeep-$(deb_version)
deb_maintainer = $(shell sed -n 's/^Maintainer: //p' $(top)/debian/control.in)
deb_date = $(shell date -u -R $(if $(SOURCE_DATE_EPOCH),-d @$(SOURCE_DATE_EPOCH)))

# Variables that were given to this make must not reach the builds for each major version.
deb_environment = env -u MAKEFLAGS -u MFLAGS -u MAKELEVEL -u MAKEOVERRIDES \
	PG_SUPPORTED_VERSIONS='$(PG_SUPPORTED_VERSIONS)'

.PHONY: deb deb-tools deb-check
deb: deb-tools dist
	@rm -rf build/deb
	@mkdir -p '$(deb_source)'
	@tar -xzf '$(DISTDIR)/$(dist_name).tar.gz' -C '$(deb_source)' --strip-components=1
	@sed -e 's/@VERSION@/$(deb_version)/' -e 's/@MAINTAINER@/$(deb_maintainer)/' \
		-e 's/@DATE@/$(deb_date)/' $(top)/mk/changelog.in >'$(deb_source)/debian/changelog'
	cd '$(deb_source)' && $(deb_environment) pg_buildext updatecontrol
	cd '$(deb_source)' && $(deb_environment) dpkg-buildpackage --no-sign
	@rm -rf '$(deb_source)'
	@ls build/deb/*.deb

deb-tools:
	@for tool in dpkg-buildpackage dh pg_buildext; do \
		command -v $$tool >/dev/null || { \
			echo "$$tool was not found: install build-essential, debhelper and postgresql-server-dev-all" >&2; \
			exit 1; }; \
	done
	@test -n "$$(cd $(top) && $(deb_environment) pg_buildext supported-versions)" || { \
		echo "there is no PostgreSQL to build for: install postgresql-server-dev-NN, where NN is one of:" \
			$$(cat $(top)/debian/pgversions) >&2; \
		exit 1; }

deb-check:
	@cd $(top) && $(PYTHON) -m tools.debian $(ARGS)
