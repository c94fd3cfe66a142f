# A batched join waits for a row that another transaction has changed, and checks it again. The
# recheck must see the outer row that is being joined, not the last one that was read ahead.

setup
{
	CREATE TABLE balances (id int PRIMARY KEY, amount int);
	INSERT INTO balances SELECT g, 100 FROM generate_series(1, 5000) g;
	CREATE TABLE payments AS SELECT g * 100 AS id, g AS amount FROM generate_series(1, 6) g;
	ANALYZE balances, payments;
}

teardown { DROP TABLE balances, payments; }

session joiner
setup { SET pg_stride.batched_probe_threshold = 0; SET enable_hashjoin = off; SET enable_mergejoin = off; }
step pay
{
	UPDATE balances b SET amount = b.amount + p.amount FROM payments p
	WHERE b.id = p.id AND b.amount > 0 RETURNING b.id, b.amount;
}
step lock
{
	SELECT b.id, b.amount, p.amount FROM payments p JOIN balances b USING (id)
	WHERE b.amount > 0 FOR UPDATE;
}
step ours { SELECT batched_probes FROM pg_stat_stride WHERE relname = 'balances'; }

session writer
step change
{
	BEGIN;
	UPDATE balances SET amount = 500 WHERE id = 200;
	UPDATE balances SET amount = 0 WHERE id = 300;
	UPDATE balances SET id = 9000 WHERE id = 400;
	DELETE FROM balances WHERE id = 500;
}
step change_outer { BEGIN; UPDATE payments SET amount = 77 WHERE id = 200; }
step commit { COMMIT; }

permutation change pay commit ours
permutation change lock commit ours
permutation change_outer lock commit ours
