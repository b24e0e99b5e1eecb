
CREATE FUNCTION upkeep.work_rows(
    OUT source text,
    OUT tables bigint,
    OUT stock_runs bigint,
    OUT pages_scanned bigint,
    OUT pages_dirtied bigint,
    OUT rows_removed bigint,
    OUT rows_frozen bigint,
    OUT wal_bytes bigint,
    OUT total_time double precision,
    OUT paused_time double precision,
    OUT stats_since timestamptz)
RETURNS SETOF record ROWS 3 AS 'MODULE_PATHNAME', 'upkeep_work' LANGUAGE C;

CREATE VIEW upkeep.work AS SELECT * FROM upkeep.work_rows();

COMMENT ON VIEW upkeep.work IS 'What statements, jobs and early passes have done, and what it cost';

REVOKE ALL ON FUNCTION upkeep.work_rows() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION upkeep.work_rows() TO pg_monitor;
GRANT SELECT ON upkeep.work TO pg_monitor;
