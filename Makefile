MODULE_big = pg_stride
EXTENSION = pg_stride
PGFILEDESC = "pg_stride - faster scans of existing B-tree indexes and partitioned tables"
OBJS = $(patsubst $(srcdir)/%.c,%.o,$(sort $(wildcard $(srcdir)/src/*.c $(srcdir)/src/*/*.c)))
DATA = sql/pg_stride--1.0.sql

srcdir := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
PG_CPPFLAGS = -I$(srcdir)/src
# Hidden symbols let calls between our own files bypass the PLT; 16 and later do this themselves.
PG_CFLAGS = -fvisibility=hidden

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): $(wildcard $(srcdir)/src/*.h $(srcdir)/src/*/*.h)
