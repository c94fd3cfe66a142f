# The searches for wrong results that docs/safety.md describes. FUZZ, STRESS and so on pass options.
HARNESS_TARGETS += fuzz fuzz-short stress stress-short regret mutants mutants-check sanitize test-slow

fuzz:
	@$(srcdir)/tools/python -m tools.fuzz --pg='$(PG)' $(FUZZ)

# Fixed seeds and a fixed number of queries, so that a failure can be repeated.
fuzz-short:
	@$(srcdir)/tools/python -m tools.fuzz --pg='$(or $(PG),18-assert)' \
		--seed=1 --queries=30000 --require-features $(FUZZ)

stress:
	@$(srcdir)/tools/python -m tools.stress --pg='$(PG)' $(STRESS)

stress-short:
	@$(srcdir)/tools/python -m tools.stress --pg='$(PG)' --seconds=4 $(STRESS)

regret:
	@$(srcdir)/tools/python -m tools.regret --pg='$(PG)' $(REGRET)

mutants:
	@$(srcdir)/tools/python -m tools.mutants --pg='$(PG)' $(MUTANTS)

mutants-check:
	@$(srcdir)/tools/python -m tools.mutants --check $(MUTANTS)

sanitize:
	@$(srcdir)/tools/python -m tools.sanitize --pg='$(PG)' $(SANITIZE)

# pytest collects these files only when they are named.
test-slow:
	@$(srcdir)/tools/python -m pytest --pg='$(PG)' $(wildcard $(srcdir)/test/slow_*.py) $(TESTS)
