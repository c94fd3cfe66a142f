"""Fuzzes what an application does with a partitioned table: reads, writes and cached plans."""
