# Write skew over gaps: each transaction finds no row, then inserts the one that the other sought.
# Only the predicate locks that our scans take on index leaves reveal the conflict.

setup
{
	CREATE TABLE bookings (slot int PRIMARY KEY);
	INSERT INTO bookings SELECT g * 2 FROM generate_series(1, 5000) g;
}

teardown { DROP TABLE bookings; }

session a
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off; }
step a_read { SELECT count(*) FROM bookings WHERE slot = 1001; }
step a_write { INSERT INTO bookings VALUES (7001); }
step a_write_elsewhere { INSERT INTO bookings VALUES (4001); }
step a_commit { COMMIT; }

session b
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off; }
step b_read { SELECT count(*) FROM bookings WHERE slot = 7001; }
step b_write { INSERT INTO bookings VALUES (1001); }
step b_commit { COMMIT; }

session observer
step ours { SELECT scans, fallback_scans FROM pg_stat_stride WHERE relname = 'bookings'; }

permutation a_read b_read a_write b_write a_commit b_commit ours

# The locks cover those leaves only.
permutation a_read b_read a_write_elsewhere b_write a_commit b_commit ours
