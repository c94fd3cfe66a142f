-- Events: 393 past days of 2,500 rows, 7 empty future days (as pg_partman premakes).
-- Event n was created at ev_time(n).
SELECT setseed(0.42);
CREATE TABLE event (id bigint NOT NULL, created_at timestamptz NOT NULL, tenant_id int NOT NULL, device_id int NOT NULL,
  kind text NOT NULL, value float8, seen bool NOT NULL DEFAULT false) PARTITION BY RANGE (created_at);
DO $$ DECLARE d0 timestamptz := date_trunc('day', now(), 'UTC') - interval '392 days'; BEGIN
  EXECUTE format('CREATE FUNCTION ev_time(n bigint) RETURNS timestamptz LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN to_timestamp(%s + n * 34.56)', extract(epoch FROM d0));
  FOR i IN 0..399 LOOP
    EXECUTE format('CREATE TABLE event_%s PARTITION OF event FOR VALUES FROM (%L) TO (%L)', i, d0 + i * interval '24 h', d0 + (i + 1) * interval '24 h');
  END LOOP;
END $$;
INSERT INTO event SELECT g, ev_time(g), g % 20, floor(random() * 200), (ARRAY['view','click','buy'])[1 + g % 3], random()
  FROM generate_series(0, 393 * 2500 - 1) g;
ALTER TABLE event ADD PRIMARY KEY (id, created_at);
CREATE INDEX ON event (created_at);
CREATE INDEX ON event (device_id, created_at);
CREATE TABLE event_note (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, event_id bigint, event_at timestamptz, note text);
INSERT INTO event_note (event_id, event_at, note) SELECT g * 49, ev_time(g * 49), 'n' FROM generate_series(0, 19999) g;
CREATE INDEX ON event_note (event_id, event_at);
ALTER TABLE event_note ADD FOREIGN KEY (event_id, event_at) REFERENCES event;
