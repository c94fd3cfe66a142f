"""The benchmark: each workload runs with pg_stride off and on in turn."""
