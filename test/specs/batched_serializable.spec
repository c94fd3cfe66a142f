# Write skew through a batched join and through a fused count. Each must lock the leaves and heap
# pages that stock would, and under a LIMIT no others.

setup
{
	CREATE TABLE seats (seat int PRIMARY KEY, guest int);
	INSERT INTO seats SELECT g * 2, g FROM generate_series(1, 5000) g;
	CREATE TABLE requests AS SELECT g * 1000 + 1 AS seat FROM generate_series(1, 8) g;
	CREATE TABLE reports (line int);
}
setup { VACUUM (FREEZE, ANALYZE) seats, requests; }

teardown { DROP TABLE seats, requests, reports; }

session reader
setup
{
	BEGIN ISOLATION LEVEL SERIALIZABLE;
	SET LOCAL pg_stride.batched_probe_threshold = 0;
	SET LOCAL enable_hashjoin = off;
	SET LOCAL enable_mergejoin = off;
	SET LOCAL enable_bitmapscan = off;
}
step join { SELECT r.seat, s.guest FROM requests r LEFT JOIN seats s USING (seat) LIMIT 4; }
step count { SELECT count(*) FROM seats WHERE seat BETWEEN 2000 AND 2700; }
step report { INSERT INTO reports VALUES (1); }
step finish { COMMIT; }

session writer
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM reports; }
step take_fourth { INSERT INTO seats VALUES (4001); COMMIT; }
step take_fifth { INSERT INTO seats VALUES (5001); COMMIT; }
step free_counted { DELETE FROM seats WHERE seat = 2400; COMMIT; }

session observer
step ours
{
	SELECT batched_probes, fused_rows > 300 AS fused FROM pg_stat_stride WHERE relname = 'seats';
}

permutation join take_fourth report finish ours
permutation join take_fifth report finish ours
permutation count free_counted report finish ours
