
CREATE FUNCTION upkeep.scheduler_pace_rows(
    OUT database_name text,
    OUT schema_name text,
    OUT table_name text,
    OUT relid oid,
    OUT is_toast boolean,
    OUT table_pages bigint,
    OUT reason text,
    OUT pid integer,
    OUT max_slowdown integer,
    OUT effort integer,
    OUT pace integer,
    OUT pace_reason text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'upkeep_scheduler_pace' LANGUAGE C;

CREATE VIEW upkeep.scheduler_pace AS SELECT * FROM upkeep.scheduler_pace_rows();

COMMENT ON VIEW upkeep.scheduler_pace IS 'How fast the running jobs of the scheduler go, and why';

REVOKE ALL ON FUNCTION upkeep.scheduler_pace_rows() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION upkeep.scheduler_pace_rows() TO pg_monitor;
GRANT SELECT ON upkeep.scheduler_pace TO pg_monitor;
