"""Every kind of DDL on a partitioned table, against statements in flight.

A statement in READ COMMITTED has a snapshot of its own, so no second query can check it. Instead
every transaction keeps the invariants in ledger.py, from which each result follows.
"""
