CREATE FUNCTION upkeep.scheduler_queue_rows(
    OUT database_name text,
    OUT schema_name text,
    OUT table_name text,
    OUT relid oid,
    OUT is_toast boolean,
    OUT table_pages bigint,
    OUT reason text,
    OUT amount bigint,
    OUT threshold bigint,
    OUT queue_position integer,
    OUT state text,
    OUT due_since timestamptz,
    OUT retry_at timestamptz,
    OUT times_given_way integer,
    OUT failures integer,
    OUT last_error text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'upkeep_scheduler_queue' LANGUAGE C;

CREATE FUNCTION upkeep.scheduler_jobs_rows(
    OUT database_name text,
    OUT schema_name text,
    OUT table_name text,
    OUT relid oid,
    OUT is_toast boolean,
    OUT table_pages bigint,
    OUT reason text,
    OUT pid integer,
    OUT started_at timestamptz,
    OUT cost_delay double precision,
    OUT cost_limit integer,
    OUT times_given_way integer)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'upkeep_scheduler_jobs' LANGUAGE C;

CREATE FUNCTION upkeep.scheduler_history_rows(
    OUT database_name text,
    OUT schema_name text,
    OUT table_name text,
    OUT relid oid,
    OUT is_toast boolean,
    OUT table_pages bigint,
    OUT reason text,
    OUT started_at timestamptz,
    OUT duration interval,
    OUT outcome text,
    OUT vacuumed boolean,
    OUT analyzed boolean,
    OUT pages_scanned bigint,
    OUT pages_dirtied bigint,
    OUT rows_removed bigint,
    OUT rows_not_removable bigint,
    OUT wal_bytes bigint,
    OUT parallel_workers integer,
    OUT times_given_way integer,
    OUT message text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'upkeep_scheduler_history' LANGUAGE C;

CREATE VIEW upkeep.scheduler_queue AS SELECT * FROM upkeep.scheduler_queue_rows();
CREATE VIEW upkeep.scheduler_jobs AS SELECT * FROM upkeep.scheduler_jobs_rows();
CREATE VIEW upkeep.scheduler_history AS SELECT * FROM upkeep.scheduler_history_rows();

COMMENT ON VIEW upkeep.scheduler_queue IS 'Tables that are due for the scheduler, and why';
COMMENT ON VIEW upkeep.scheduler_jobs IS 'The running jobs of the scheduler';
COMMENT ON VIEW upkeep.scheduler_history IS 'The latest jobs of the scheduler, and how they ended';

REVOKE ALL ON FUNCTION
    upkeep.scheduler_queue_rows(), upkeep.scheduler_jobs_rows(), upkeep.scheduler_history_rows()
FROM PUBLIC;
GRANT EXECUTE ON FUNCTION
    upkeep.scheduler_queue_rows(), upkeep.scheduler_jobs_rows(), upkeep.scheduler_history_rows()
TO pg_monitor;
GRANT SELECT ON upkeep.scheduler_queue, upkeep.scheduler_jobs, upkeep.scheduler_history TO pg_monitor;

