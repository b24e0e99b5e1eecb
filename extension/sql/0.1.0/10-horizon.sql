CREATE FUNCTION upkeep.horizon_counts(
    OUT shared boolean,
    OUT scans bigint,
    OUT scans_avoided bigint,
    OUT steps bigint,
    OUT postponements bigint,
    OUT lock_waits bigint)
AS 'MODULE_PATHNAME', 'upkeep_horizon_counts' LANGUAGE C;

CREATE VIEW upkeep.horizon AS SELECT * FROM upkeep.horizon_counts();

COMMENT ON VIEW upkeep.horizon IS 'What updates of datfrozenxid and datminmxid have cost';

REVOKE ALL ON FUNCTION upkeep.horizon_counts() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION upkeep.horizon_counts() TO pg_monitor;
GRANT SELECT ON upkeep.horizon TO pg_monitor;

