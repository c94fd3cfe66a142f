# The searches for wrong results that docs/safety.md describes. FUZZ and STRESS pass options.
HARNESS_TARGETS += fuzz stress stress-short

fuzz:
	@$(srcdir)/tools/python -m tools.fuzz --pg='$(PG)' $(FUZZ)

stress:
	@$(srcdir)/tools/python -m tools.stress --pg='$(PG)' $(STRESS)

stress-short:
	@$(srcdir)/tools/python -m tools.stress --pg='$(PG)' --seconds=5 $(STRESS)
