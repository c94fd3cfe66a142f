/*
 * call.h
 *		The call of the executor that is under way.
 */
#ifndef STRIDE_EXECUTOR_CALL_H
#define STRIDE_EXECUTOR_CALL_H

#include "nodes/execnodes.h"

typedef struct ExecutorCall
{
	EState *estate;
	PlanState *plan;
	uint64 count; /* of the rows that it is for; 0 for all */

	bool is_examined; /* see stride_statement_only_reads */
	bool only_reads;
} ExecutorCall;

/* The innermost, if any. A plan can also run outside one. */
extern ExecutorCall stride_executor_call;

/* Whether one node of an expression is volatile, or can run a user's code, whatever its label. */
extern bool stride_step_may_do_anything(Node *node);

/* Whether a running statement is known to have no such step, and to write and lock no row. */
extern bool stride_statement_only_reads(EState *estate);

#endif
