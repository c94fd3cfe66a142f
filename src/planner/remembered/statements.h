/*
 * statements.h
 *		The statements whose plans this connection remembers.
 */
#ifndef STRIDE_PLANNER_REMEMBERED_STATEMENTS_H
#define STRIDE_PLANNER_REMEMBERED_STATEMENTS_H

#include "storage/lockdefs.h"

#include "compat/hooks.h"
#include "partition/key_tests.h"
#include "planner/plan_store.h"
#include "planner/remembered/query_shape.h"

typedef struct RememberedStatement
{
	/* All that must be equal for a plan to be reused. */
	Query *query;
	int options;
	Oid role;

	Oid table;
	LOCKMODE lock_mode;
	QueryShape shape;
	KeyTestCache key_tests;
	PlanOwner plans;
	bool was_served; /* with a remembered plan, ever */
	uint32 uses;
	bool is_stale; /* any catalog access can set this */

	uint32 hash;
	Size size;
	dlist_node by_use;
} RememberedStatement;

/* NULL at a statement's first use, and mostly if no plan has ever served it. The result lasts until
 * the next call. */
extern RememberedStatement *stride_recognize_statement(PlannerCall call, int varno);

#endif
