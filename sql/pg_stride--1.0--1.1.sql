\echo Use "ALTER EXTENSION pg_stride UPDATE TO '1.1'" to load this file. \quit

-- Both versions have the same objects.
