CREATE FUNCTION upkeep.prefetch_status(
    OUT state text,
    OUT pid integer,
    OUT distance_bytes bigint,
    OUT blocks_seen bigint,
    OUT skipped_image bigint,
    OUT skipped_new bigint,
    OUT skipped_repeated bigint,
    OUT skipped_cached bigint,
    OUT skipped_missing bigint,
    OUT skipped_late bigint,
    OUT blocks_requested bigint,
    OUT reads_issued bigint,
    OUT data_bytes_read bigint,
    OUT wal_bytes_read bigint)
LANGUAGE C VOLATILE PARALLEL SAFE
AS 'MODULE_PATHNAME', 'upkeep_prefetch_status';

CREATE VIEW upkeep.prefetch AS SELECT * FROM upkeep.prefetch_status();

COMMENT ON VIEW upkeep.prefetch IS 'What the replay prefetcher is doing, and has done in this recovery';

REVOKE ALL ON FUNCTION upkeep.prefetch_status() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION upkeep.prefetch_status() TO pg_monitor;
GRANT SELECT ON upkeep.prefetch TO pg_monitor;

