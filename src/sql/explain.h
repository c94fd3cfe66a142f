/*
 * explain.h
 *		EXPLAIN (ANALYZE, STRIDE): which engine ran each index scan, and its counters.
 */
#ifndef STRIDE_SQL_EXPLAIN_H
#define STRIDE_SQL_EXPLAIN_H

#include "compat/explain.h"

#if EXPLAIN_IS_EXTENSIBLE
extern void stride_register_explain_option(void);
extern void stride_validate_explain_options(ExplainState *state);
extern void stride_explain_node(PlanState *node, ExplainState *state);
#endif

#endif
