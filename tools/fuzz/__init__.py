"""A differential fuzzer: random schemas and queries, with stock PostgreSQL as the oracle."""
