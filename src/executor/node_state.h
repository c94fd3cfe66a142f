/*
 * node_state.h
 *		Running a stock plan node by a function of ours, with state of ours.
 */
#ifndef STRIDE_EXECUTOR_NODE_STATE_H
#define STRIDE_EXECUTOR_NODE_STATE_H

#include "nodes/execnodes.h"

/* A join or a scan has no aggregates, so this field of its context is NULL, and unread. */
static inline void *
own_state(const PlanState *node)
{
	return node->ps_ExprContext->ecxt_aggvalues;
}

static inline void *
create_own_state(PlanState *node, Size size)
{
	Assert(own_state(node) == NULL);
	node->ps_ExprContext->ecxt_aggvalues = MemoryContextAllocZero(node->state->es_query_cxt, size);
	return own_state(node);
}

/*
 * For a node that has not run yet. Unlike ExecSetExecProcNode, this leaves in place any wrapper
 * that another extension has put around the first call.
 */
static inline void
run_node_by(PlanState *node, ExecProcNodeMtd function)
{
	node->ExecProcNodeReal = function;
}

/*
 * Core does not export its functions, so "*stock" learns one from the first node of its kind. A
 * node that has another is some other extension's, or already ours.
 */
static inline bool
runs_by_stock_function(const PlanState *node, ExecProcNodeMtd *stock)
{
	if (unlikely(*stock == NULL))
		*stock = node->ExecProcNodeReal;
	return node->ExecProcNodeReal == *stock;
}

/* A recheck of one row has a plan of its own, whose scans return that row and read no index. */
static inline bool
is_in_recheck(const PlanState *node)
{
	return node->state->es_epq_active != NULL;
}

#endif
