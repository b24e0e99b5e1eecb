\echo Use "ALTER EXTENSION pg_upkeep UPDATE" to load this file. \quit

-- This release changes the library alone.
