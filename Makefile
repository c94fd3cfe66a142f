# The usual PGXS targets need only PostgreSQL's headers and a compiler. The targets in
# tools/*.mk (make test, demo, bench and so on) fetch what they need; see docs/contributing.md.

srcdir := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
VPATH := $(srcdir)
.DEFAULT_GOAL := all

MODULE_big = pg_stride
EXTENSION = pg_stride
PGFILEDESC = "pg_stride - faster scans of existing B-tree indexes and partitioned tables"
SOURCES := $(sort $(wildcard $(addprefix $(srcdir)/src/,*.c */*.c */*/*.c */*/*/*.c)))
OBJS := $(SOURCES:$(srcdir)/%.c=%.o)
DATA = $(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/sql/pg_stride--*.sql))

# installcheck needs a server that has pg_stride in shared_preload_libraries.
REGRESS = $(sort $(basename $(notdir $(wildcard $(srcdir)/test/sql/*.sql))))
REGRESS_OPTS = --inputdir=$(srcdir)/test --load-extension=pg_stride --encoding=UTF8 --no-locale
ISOLATION = $(sort $(basename $(notdir $(wildcard $(srcdir)/test/specs/*.spec))))
ISOLATION_OPTS = $(REGRESS_OPTS)

PG_CPPFLAGS = -I$(srcdir)/src
# No call goes through the PLT: neither between our own files nor into the server.
PG_CFLAGS = -fvisibility=hidden -fno-plt -MMD -MP
# Only on 15 do we call ICU. Its symbols are versioned, so a rebuilt server may not bring ours.
SHLIB_LINK = $(if $(filter 15,$(MAJORVERSION)),$(ICU_LIBS))
# Inlining across files lays a short scan out in one piece; see SHORT_SCAN_PATH. With other
# compilers than GCC, which may go by any name, that takes a special linker.
LINK_TIME_OPTIMIZATION ?= $(if $(findstring Free Software,$(shell $(CC) --version)),-flto=auto)
EXTRA_CLEAN = $(OBJS:.o=.d)

# Each of these adds its targets to HARNESS_TARGETS, which work with no PostgreSQL installed.
include $(sort $(wildcard $(srcdir)/tools/*.mk))
.PHONY: $(HARNESS_TARGETS)

ifneq ($(filter-out $(HARNESS_TARGETS),$(or $(MAKECMDGOALS),all)),)
PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PGXS was not found: install PostgreSQL's server headers, or set PG_CONFIG)
endif
include $(PGXS)
override CFLAGS += $(LINK_TIME_OPTIMIZATION)
-include $(OBJS:.o=.d)

# A build outside the source tree starts with no directories.
$(OBJS) $(OBJS:.o=.bc): | $(sort $(dir $(OBJS:%=$(CURDIR)/%)))
$(CURDIR)/%/:
	mkdir -p $@
endif
