\echo Use "ALTER EXTENSION pg_upkeep UPDATE" to load this file. \quit

CREATE FUNCTION upkeep.scheduler_status_rows(
    OUT state text,
    OUT reason text,
    OUT tables_due bigint)
RETURNS SETOF record ROWS 1 AS 'MODULE_PATHNAME', 'upkeep_scheduler_status' LANGUAGE C;

CREATE VIEW upkeep.scheduler_status AS SELECT * FROM upkeep.scheduler_status_rows();

COMMENT ON VIEW upkeep.scheduler_status IS 'Whether the scheduler is at work, and if not, why';

REVOKE ALL ON FUNCTION upkeep.scheduler_status_rows() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION upkeep.scheduler_status_rows() TO pg_monitor;
GRANT SELECT ON upkeep.scheduler_status TO pg_monitor;
