"""Gets PostgreSQL, builds pg_stride against it and runs throwaway servers."""
