CREATE FUNCTION upkeep.early_vacuum_status(
    OUT state text,
    OUT reason text,
    OUT pid integer,
    OUT read_lsn pg_lsn,
    OUT passes bigint,
    OUT failures bigint,
    OUT pages_marked bigint,
    OUT pages_pruned bigint,
    OUT pages_missed bigint,
    OUT pages_reopened bigint,
    OUT pages_read bigint,
    OUT pages_dirtied bigint,
    OUT rows_frozen bigint,
    OUT rows_removed bigint,
    OUT wal_bytes bigint,
    OUT total_time double precision)
LANGUAGE C VOLATILE PARALLEL SAFE
AS 'MODULE_PATHNAME', 'upkeep_early_vacuum_status';

CREATE VIEW upkeep.early_vacuum AS SELECT * FROM upkeep.early_vacuum_status();

COMMENT ON VIEW upkeep.early_vacuum IS 'Whether early passes run, and what they have done since the server started';

REVOKE ALL ON FUNCTION upkeep.early_vacuum_status() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION upkeep.early_vacuum_status() TO pg_monitor;
GRANT SELECT ON upkeep.early_vacuum TO pg_monitor;

