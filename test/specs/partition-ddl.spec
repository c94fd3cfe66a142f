# Partitions and indexes change under a cached lazy scan, between executions and within one.

setup
{
  CREATE TABLE lazy (k int, v int) PARTITION BY LIST (k);
  CREATE TABLE lazy_1 PARTITION OF lazy FOR VALUES IN (1);
  CREATE TABLE lazy_2 PARTITION OF lazy FOR VALUES IN (2);
  CREATE TABLE lazy_3 PARTITION OF lazy FOR VALUES IN (3);
  CREATE TABLE lazy_4 AS SELECT 4 AS k, 40 AS v;
  INSERT INTO lazy VALUES (1, 10), (2, 20), (3, 30);
  CREATE INDEX lazy_1_v ON lazy_1 (v);
  CREATE INDEX lazy_3_v ON lazy_3 (v);
  CREATE FUNCTION after_gate(key int) RETURNS int LANGUAGE plpgsql AS $$
  BEGIN
    IF key = 3 THEN PERFORM pg_advisory_xact_lock_shared(6); END IF;
    RETURN key;
  END $$;
  CREATE FUNCTION is_lazy(query text) RETURNS bool LANGUAGE plpgsql AS $$
  DECLARE plan json;
  BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan::text LIKE '%StrideLazyPartitionScan%';
  END $$;
}

teardown
{
  DROP TABLE IF EXISTS lazy, lazy_3, lazy_4;
  DROP FUNCTION after_gate, is_lazy;
}

session reader
setup
{
  LOAD 'pg_stride';
  SET pg_stride.lazy_partition_threshold = 1;
  SET plan_cache_mode = force_generic_plan;
  SET enable_seqscan = off;
  SET jit = off;
  PREPARE one(int) AS SELECT v FROM lazy WHERE k = $1 AND v > 0;
  PREPARE every AS SELECT ARRAY(
    SELECT (SELECT v FROM lazy WHERE k = (SELECT after_gate(g)) AND v > 0)
    FROM generate_series(1, 4) g);
}
step plans { SELECT is_lazy('EXECUTE one(1)') AND is_lazy('EXECUTE every') AS lazy; }
step open { BEGIN; }
step read_1 { EXECUTE one(1); }
step read_3 { EXECUTE one(3); }
step read_all { EXECUTE every; }
step close { COMMIT; }
teardown { DEALLOCATE ALL; }

session gate
step shut { BEGIN; DO 'BEGIN PERFORM pg_advisory_xact_lock(6); END'; }
step lift { COMMIT; }

session writer
step begin { BEGIN; }
step attach { ALTER TABLE lazy ATTACH PARTITION lazy_4 FOR VALUES IN (4); }
step detach { ALTER TABLE lazy DETACH PARTITION lazy_3 CONCURRENTLY; }
step drop { DROP TABLE lazy_3; }
step reload { TRUNCATE lazy_3; INSERT INTO lazy VALUES (3, 31); }
step drop_index { DROP INDEX lazy_3_v; }
step new_index { CREATE INDEX ON lazy_3 (v DESC, k); }
step reindex { REINDEX INDEX lazy_3_v; }
step commit { COMMIT; }

# A new partition appears for the next statement, not for a running one.
permutation plans open read_all attach read_all close
permutation plans shut read_all attach lift read_all

# A running statement keeps a partition that is being detached or dropped.
permutation plans shut read_all detach(read_all) lift read_all
permutation plans shut read_all drop(read_all) lift read_all
permutation plans begin drop read_3 commit

# Reloading and reading wait for each other.
permutation plans open read_1 reload read_3 close
permutation plans begin reload read_3 commit
permutation plans shut read_all reload(read_all) lift read_all

# A leaf's cached plan does not outlive its index.
permutation plans read_all begin drop_index read_3 commit
permutation plans read_all shut read_all new_index drop_index(read_all) lift read_all
permutation plans read_all begin reindex read_3 commit
