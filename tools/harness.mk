# PG chooses the server: 15 to 18, one of those with -assert, or the path of a pg_config.
HARNESS_TARGETS += demo test check-upstream lint format bench bench-docs
HARNESS_TARGETS += build server server-stop server-remove dist deb test-packages

HARNESS = $(srcdir)/tools/python
RELEASE = $(shell sed -n 's/^  "version": "\(.*\)",$$/\1/p' $(srcdir)/META.json)

demo:
	@$(HARNESS) -m bench.demo --pg='$(PG)'

test:
	@$(HARNESS) -m pytest --pg='$(PG)' $(TESTS)

check-upstream:
	@$(HARNESS) -m tools.upstream --pg='$(PG)' $(RUNS)

lint:
	@$(HARNESS) --dev -m tools.lint

format:
	@$(HARNESS) --dev -m tools.lint --format

bench:
	@$(HARNESS) --dev -m bench --pg='$(PG)' $(BENCH)

bench-docs:
	@$(HARNESS) --dev -m bench.publish $(RESULTS)

build:
	@$(HARNESS) -m tools.scratch build --pg='$(PG)'

server:
	@$(HARNESS) -m tools.scratch start --pg='$(PG)' $(SET)

server-stop server-remove:
	@$(HARNESS) -m tools.scratch $(@:server-%=%) --pg='$(PG)'

# Both packages are made from the last commit.
dist:
	mkdir -p dist
	git -C $(srcdir) archive --prefix=pg_stride-$(RELEASE)/ \
		--output='$(CURDIR)/dist/pg_stride-$(RELEASE).zip' HEAD

deb:
	@PYTHONPATH=$(srcdir) python3 -m tools.deb dist

test-packages:
	@$(HARNESS) -m pytest --pg='$(PG)' -m packaging $(TESTS)
