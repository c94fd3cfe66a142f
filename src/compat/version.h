/*
 * version.h
 *		The supported PostgreSQL majors.
 *
 * Every difference between them is absorbed by a header in this directory. The branches for 19
 * follow what is known of it, and have never been compiled; src/README.md lists them.
 */
#ifndef STRIDE_COMPAT_VERSION_H
#define STRIDE_COMPAT_VERSION_H

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "pg_stride supports PostgreSQL 15, 16, 17 and 18; point PG_CONFIG at one of them"
#endif

/* 15 leaves PGDLLEXPORT empty, which would hide our entry points. Include this before fmgr.h. */
#if PG_VERSION_NUM < 160000
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))
#endif

/* Declares a SQL-callable function. */
#define STRIDE_SQL_FUNCTION(name)                                                                  \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS);                                               \
	PG_FUNCTION_INFO_V1(name)

#if PG_VERSION_NUM >= 180000
#define STRIDE_MODULE_MAGIC(release) PG_MODULE_MAGIC_EXT(.name = "pg_stride", .version = release)
#else
#define STRIDE_MODULE_MAGIC(release) PG_MODULE_MAGIC
#endif

/* Whether stock B-trees can skip over a leading column. */
#define STOCK_HAS_SKIP_SCAN (PG_VERSION_NUM >= 180000)

#endif
