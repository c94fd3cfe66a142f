/*
 * probe_keys.c
 *		A nested loop's inner index scan, and the keys that an outer row will give it.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "am/routine.h"
#include "am/scan_node.h"
#include "compat/planner.h"
#include "executor/index_only.h"
#include "executor/probe_keys.h"

/* What the two kinds of scan node have in common. */
typedef struct ScanKeys
{
	Relation index;
	ScanKey keys;
	int nkeys;
	const IndexRuntimeKeyInfo *computed;
	int ncomputed;
	const bool *is_ready;
	ScanDirection direction;
} ScanKeys;

#define SCAN_KEYS(node, prefix, Plan)                                                              \
	((ScanKeys){(node)->prefix##_RelationDesc, (node)->prefix##_ScanKeys,                          \
				(node)->prefix##_NumScanKeys, (node)->prefix##_RuntimeKeys,                        \
				(node)->prefix##_NumRuntimeKeys, &(node)->prefix##_RuntimeKeysReady,               \
				((Plan *) (node)->ss.ps.plan)->indexorderdir})

static ScanKeys
keys_of_scan(PlanState *node)
{
	if (IsA(node, IndexScanState))
		return SCAN_KEYS((IndexScanState *) node, iss, IndexScan);
	return SCAN_KEYS(castNode(IndexOnlyScanState, node), ioss, IndexOnlyScan);
}

/* A column's equality or, failing that, the bound at which the scan starts. NULL if neither. */
static ScanKey
key_on_column(const ScanKeys *scan, int column)
{
	bool ascends = ScanDirectionIsForward(scan->direction) ==
				   !(scan->index->rd_indoption[column] & INDOPTION_DESC);
	ScanKey bound = NULL;

	for (ScanKey key = scan->keys; key < scan->keys + scan->nkeys; key++)
	{
		if (key->sk_attno != column + 1 || (key->sk_flags & ~SK_ISNULL) != 0)
			continue;
		if (key->sk_strategy == BTEqualStrategyNumber)
			return key;
		if ((key->sk_strategy > BTEqualStrategyNumber) == ascends)
			bound = key;
	}
	return bound;
}

static ExprState *
expression_of_key(const ScanKeys *scan, const ScanKeyData *key)
{
	for (int i = 0; i < scan->ncomputed; i++)
	{
		if (scan->computed[i].scan_key == key)
			return scan->computed[i].key_expr;
	}
	return NULL;
}

/* The outer column that a node stands for, if it is one of the join's parameters; otherwise 0. */
static AttrNumber
outer_column(const Node *node, const NestLoop *join)
{
	ListCell *cell;

	while (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	if (!IsA(node, Param) || ((Param *) node)->paramkind != PARAM_EXEC)
		return 0;
	foreach(cell, join->nestParams)
	{
		if (lfirst_node(NestLoopParam, cell)->paramno == ((Param *) node)->paramid)
			return lfirst_node(NestLoopParam, cell)->paramval->varattno;
	}
	return 0;
}

static bool
reads_outer_row(Node *node, NestLoop *join)
{
	return node != NULL &&
		   (outer_column(node, join) > 0 || expression_tree_walker(node, reads_outer_row, join));
}

/* Returns whether the values now depend on the outer row. */
static bool
find_sources(ProbeKeys *keys, const ScanKeys *scan, Review *review)
{
	NestLoop *join = (NestLoop *) keys->join->js.ps.plan;
	ProbeShape *shape = &keys->shape;
	bool varies = false;

	shape->is_exact = true;
	while (shape->ncolumns < IndexRelationGetNumberOfKeyAttributes(scan->index))
	{
		ScanKey key = key_on_column(scan, shape->ncolumns);
		ExprState *computed = key != NULL ? expression_of_key(scan, key) : NULL;
		Node *expression = computed != NULL ? (Node *) computed->expr : NULL;
		bool is_harmless = !stride_may_harm(expression, review);

		if (key == NULL || (!is_harmless && reads_outer_row(expression, join)))
			break;
		if (!is_harmless)
		{
			keys->needs_rescan = true;
			is_harmless = !stride_may_harm_again(expression, review);
		}
		varies |= reads_outer_row(expression, join);
		keys->sources[shape->ncolumns] =
			(KeySource){computed != NULL ? outer_column(expression, join) : 0,
						is_harmless ? computed : NULL, key};
		shape->keys[shape->ncolumns++] = key;
		shape->is_exact &= is_harmless && key->sk_strategy == BTEqualStrategyNumber;
		if (key->sk_strategy != BTEqualStrategyNumber)
			break;
	}
	shape->is_exact &= shape->ncolumns == scan->nkeys;
	return varies;
}

bool
stride_probe_keys_init(ProbeKeys *keys, NestLoopState *join, Review *review)
{
	PlanState *node = inner_index_scan(join);
	ScanKeys scan = keys_of_scan(node);
	bool is_limited = false;
	ListCell *cell;

	*keys = (ProbeKeys){.join = join, .is_ready = scan.is_ready};
	keys->shape.direction = scan.direction;
	keys->shape.wants_one_match = join->js.jointype == JOIN_SEMI || join->js.jointype == JOIN_ANTI;

	for (PlanState *inner = innerPlanState(join); inner != NULL; inner = outerPlanState(inner))
	{
		/* A sub-select here changes a key at each rescan, which its parameter does not show. */
		if (inner->initPlan != NIL)
			return false;
		is_limited |= IsA(inner, LimitState);
	}
	if (!index_is_attached(scan.index) || !is_direction(scan.direction) ||
		node->plan->parallel_aware || !find_sources(keys, &scan, review))
		return false;

	/* Stock's function would ask the visibility map about an answer, whose leaf is not pinned. */
	if (IsA(node, IndexOnlyScanState) && node->ExecProcNodeReal != stride_next_index_only_row)
		keys->shape.is_exact = false;
	/* A LIMIT of 0 would not have searched at all. */
	if (is_limited)
		keys->shape.is_exact = false;

	foreach(cell, ((NestLoop *) join->js.ps.plan)->nestParams)
		keys->join_params =
			bms_add_member(keys->join_params, lfirst_node(NestLoopParam, cell)->paramno);

	/* The scan has keys to compute, so a rescan will come before any search of its own. */
	keys->descriptor = stride_begin_node_scan(node);
	return true;
}

/* Once a parameter from above has changed, a key that was computed from it may point anywhere. */
bool
stride_probe_keys_are_ready(const ProbeKeys *keys)
{
	if (!keys->needs_rescan)
		return true;
	for (PlanState *inner = innerPlanState(keys->join); inner != NULL;
		 inner = outerPlanState(inner))
	{
		if (!bms_is_subset(inner->chgParam, keys->join_params))
			return false;
	}
	return *keys->is_ready;
}

bool
stride_probe_values(const ProbeKeys *keys, TupleTableSlot *row, Datum *values)
{
	for (int i = 0; i < keys->shape.ncolumns; i++)
	{
		const KeySource *source = &keys->sources[i];
		bool is_null;

		if (likely(source->outer_column > 0))
			values[i] = slot_getattr(row, source->outer_column, &is_null);
		else if (source->expression != NULL)
		{
			set_join_params(keys->join, row);
			values[i] =
				ExecEvalExpr(source->expression, keys->join->js.ps.ps_ExprContext, &is_null);
		}
		else
		{
			values[i] = source->key->sk_argument;
			is_null = (source->key->sk_flags & SK_ISNULL) != 0;
		}
		if (is_null)
			return false;
	}
	return true;
}
