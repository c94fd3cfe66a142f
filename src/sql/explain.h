/*
 * explain.h
 *		EXPLAIN (ANALYZE, STRIDE): which engine ran each index scan, and its counters.
 */
#ifndef STRIDE_SQL_EXPLAIN_H
#define STRIDE_SQL_EXPLAIN_H

/* Does nothing before PostgreSQL 18. */
extern void stride_explain_init(void);

#endif
