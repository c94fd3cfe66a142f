-- Each kind of scan over duplicates, NULLs and mixed directions, and what the views say of it.
CREATE TABLE events (device int, label text, reading int);
INSERT INTO events
  SELECT nullif(g % 50, 49), 'label ' || g % 7, g FROM generate_series(1, 7000) g;
CREATE INDEX "Events by device" ON events (device DESC, label);
VACUUM ANALYZE events;
SET enable_seqscan = off;
SET max_parallel_workers_per_gather = 0;

SET enable_bitmapscan = off;
SELECT count(*), sum(reading) FROM events WHERE device = 7 AND label > 'label 4';
SELECT device, label FROM events WHERE device > 47::int8 ORDER BY device, label DESC LIMIT 1;
SELECT count(*) FROM events WHERE device IS NULL AND label = 'label 0';

RESET enable_bitmapscan;
SET enable_indexscan = off;
SELECT count(*), sum(reading) FROM events WHERE device BETWEEN 10 AND 12;

SELECT scans, fallback_scans, last_fallback_reason FROM pg_stat_stride WHERE relname = 'events';
SELECT indexrelname, accelerated, skip_scan FROM pg_stride_indexes WHERE relname = 'events';

DROP TABLE events;
