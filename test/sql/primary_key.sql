-- An ordinary primary key is scanned by pg_stride, and by stock code once it is switched off.
CREATE TABLE accounts (id int PRIMARY KEY, balance int);
INSERT INTO accounts SELECT g, g * 10 FROM generate_series(1, 10000) g;
VACUUM ANALYZE accounts;
CREATE VIEW accounts_scans AS
  SELECT scans, fallback_scans FROM pg_stat_stride WHERE indexrelname = 'accounts_pkey';

SELECT * FROM accounts WHERE id = 4321;
SELECT id FROM accounts WHERE id < 4 ORDER BY id DESC;
SELECT scans >= 2 AS ours, fallback_scans FROM accounts_scans;
SELECT scans AS before FROM accounts_scans \gset

SET pg_stride.enabled = off;
SELECT * FROM accounts WHERE id = 4321;
SELECT scans - :before AS ours FROM accounts_scans;
RESET pg_stride.enabled;

DROP VIEW accounts_scans;
DROP TABLE accounts;
