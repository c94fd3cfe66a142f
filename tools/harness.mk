# PG chooses the server: 15 to 18, one of those with -assert, or the path of a pg_config.
HARNESS_TARGETS += test bench demo check-upstream build server server-stop server-remove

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

demo:
	@$(HARNESS) -m bench.demo --pg='$(PG)'

check-upstream:
	@$(HARNESS) -m tools.upstream --pg='$(PG)' $(RUNS)
