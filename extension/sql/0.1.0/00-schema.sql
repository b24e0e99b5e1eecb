\echo Use "CREATE EXTENSION pg_upkeep" to load this file. \quit

-- The script creates the schema itself, so that it cannot adopt one that an
-- unprivileged role made first, and so that DROP EXTENSION removes it.
CREATE SCHEMA upkeep;
GRANT USAGE ON SCHEMA upkeep TO pg_monitor;

