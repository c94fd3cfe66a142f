"""Fuzzes batched joins, fused aggregates and parallel scans on the tables of the index fuzzer."""
