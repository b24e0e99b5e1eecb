# The control file is the one source of the version.

upkeep_version := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(top)/extension/pg_upkeep.control)
