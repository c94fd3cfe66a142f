\echo Use "CREATE EXTENSION pg_stride" to load this file. \quit
