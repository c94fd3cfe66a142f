"""Searches for statements that do more work with pg_stride than without."""
