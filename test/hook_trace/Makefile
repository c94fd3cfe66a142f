# test_hook_calls.py builds a copy of this directory, and preloads the library from there.
MODULES = hook_trace

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
