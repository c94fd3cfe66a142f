# PG chooses the server: 15 to 18, one of those with -assert, or the path of a pg_config.
HARNESS_TARGETS += test bench build server server-stop server-remove

HARNESS = $(srcdir)/tools/python

test:
	@$(HARNESS) -m pytest --pg='$(PG)' $(TESTS)

build:
	@$(HARNESS) -m tools.scratch build --pg='$(PG)'

server:
	@$(HARNESS) -m tools.scratch start --pg='$(PG)' $(SET)

server-stop server-remove:
	@$(HARNESS) -m tools.scratch $(@:server-%=%) --pg='$(PG)'

bench:
	@$(HARNESS) --dev -m bench --pg='$(PG)' $(BENCH)
