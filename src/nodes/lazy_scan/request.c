/*
 * request.c
 *		Turns the planner's view of a scan into a request that any partition can serve.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"

#include "compat/partition.h"
#include "nodes/lazy_scan/request.h"

typedef struct Translation
{
	PlannerInfo *root;
	RelOptInfo *rel;
	RequestDraft *draft;
} Translation;

enum
{
	PACKED_TARGETS,
	PACKED_SORTS,
	PACKED_LEAF_QUALS,
	PACKED_PRUNE_QUALS,
	PACKED_PARAM_IDS,
	PACKED_FIRST_LATE_ID,
	PACKED_FRACTION,
	PACKED_STOPS_EARLY,
	PACKED_ACCESS,
	PACKED_ROLE,
	PACKED_PREPARED_ID,
	PACKED_LOCKS_LATE,
	PACKED_PARTITIONS
};

static bool
is_statement_param(const Node *node)
{
	return IsA(node, Param) && ((const Param *) node)->paramkind == PARAM_EXTERN;
}

static bool
find_first_free_id(Node *node, int *id)
{
	if (node == NULL)
		return false;
	if (is_statement_param(node))
		*id = Max(*id, ((Param *) node)->paramid + 1);
	return expression_tree_walker(node, find_first_free_id, id);
}

/*
 * The statement's own parameters keep their numbers, so that EXPLAIN reads naturally. Any other
 * value gets a new one each time that it occurs, which takes no search.
 */
static Node *
param_for(Node *value, RequestDraft *draft)
{
	Param *param = makeNode(Param);

	CHECK_FOR_INTERRUPTS();
	param->paramkind = PARAM_EXTERN;
	param->paramtype = exprType(value);
	param->paramtypmod = exprTypmod(value);
	param->paramcollid = exprCollation(value);
	param->location = -1;

	if (is_statement_param(value))
	{
		param->paramid = ((Param *) value)->paramid;
		if (bms_is_member(param->paramid, draft->statement_params))
			return (Node *) param;
		draft->statement_params = bms_add_member(draft->statement_params, param->paramid);
	}
	else
		param->paramid = draft->request.first_late_id + draft->late_params++;
	draft->outer_values = lappend(draft->outer_values, value);
	draft->request.param_ids = lappend_int(draft->request.param_ids, param->paramid);
	return (Node *) param;
}

static Node *
translate(Node *node, Translation *translation)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Var) && ((Var *) node)->varno == (int) translation->rel->relid)
	{
		Var *var = (Var *) node;

		return (Node *) makeVar(REQUEST_VARNO, var->varattno, var->vartype, var->vartypmod,
								var->varcollid, 0);
	}
	if (IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, Param))
		return param_for(node, translation->draft);
	return expression_tree_mutator(node, translate, translation);
}

/* Without its placeholder, a leaf's planner would simplify what the query's must not. */
static bool
has_own_placeholder(Node *node, RelOptInfo *rel)
{
	if (node == NULL)
		return false;
	if (IsA(node, PlaceHolderVar))
		return bms_overlap(((PlaceHolderVar *) node)->phrels, rel->relids);
	return expression_tree_walker(node, has_own_placeholder, rel);
}

/* Whether an expression gives the same value in a leaf's executor as in the query's. */
static bool
can_leave_query(Node *expression, const Translation *translation)
{
	return !contain_subplans(expression) && !contain_volatile_functions(expression) &&
		   !expression_returns_set(expression) &&
		   !has_own_placeholder(expression, translation->rel);
}

/*
 * A leaf applies a condition ahead of those that stay behind, and its planner sees no security
 * levels. So it gets only conditions that stock could use as index quals.
 */
static void
divide_restrictions(List *restrictions, Translation *translation)
{
	RequestDraft *draft = translation->draft;
	ListCell *cell;

	foreach(cell, restrictions)
	{
		RestrictInfo *restriction = lfirst_node(RestrictInfo, cell);
		Node *clause = (Node *) restriction->clause;
		Node *translated = NULL;

		/* The planner puts these in a Result above the scan. */
		if (restriction->pseudoconstant)
			continue;
		if (can_leave_query(clause, translation))
		{
			translated = translate(clause, translation);
			draft->request.prune_quals = lappend(draft->request.prune_quals, translated);
		}
		if (translated && restriction_is_securely_promotable(restriction, translation->rel))
			draft->request.leaf_quals = lappend(draft->request.leaf_quals, translated);
		else
			draft->node_quals = lappend(draft->node_quals, clause);
	}
}

static void
add_columns(Node *expression, Translation *translation)
{
	RequestDraft *draft = translation->draft;
	ListCell *cell;

	foreach(cell, pull_var_clause(expression, PVC_RECURSE_PLACEHOLDERS))
	{
		Var *var = lfirst_node(Var, cell);

		if (var->varno == (int) translation->rel->relid)
			draft->targets = list_append_unique(draft->targets, var);
	}
}

static bool
is_sortable_in_leaf(const EquivalenceMember *member, const Translation *translation)
{
	Expr *bare = member->em_expr;

	if (member->em_is_child || !bms_equal(member->em_relids, translation->rel->relids))
		return false;
	while (IsA(bare, RelabelType))
		bare = ((RelabelType *) bare)->arg;
	if (IsA(bare, Var))
		return true;
	/* A leaf must not compute it for rows that a remaining condition or a join would remove. */
	return translation->draft->node_quals == NIL &&
		   bms_membership(translation->root->all_baserels) == BMS_SINGLETON &&
		   can_leave_query((Node *) bare, translation);
}

static bool
add_sort(const PathKey *pathkey, Translation *translation)
{
	RequestDraft *draft = translation->draft;
	ListCell *cell;

	foreach(cell, pathkey->pk_eclass->ec_members)
	{
		EquivalenceMember *member = lfirst(cell);
		SortGroupClause *sort;
		int position = 0;

		if (!is_sortable_in_leaf(member, translation))
			continue;
		sort = makeNode(SortGroupClause);
		stride_sort_like_pathkey(sort, pathkey, member->em_datatype);
		if (OidIsValid(sort->sortop))
			sort->eqop = get_equality_op_for_ordering_op(sort->sortop, NULL);
		if (!OidIsValid(sort->eqop))
			continue;

		draft->targets = list_append_unique(draft->targets, member->em_expr);
		while (!equal(list_nth(draft->targets, position), member->em_expr))
			position++;
		sort->tleSortGroupRef = position + 1;
		draft->request.sorts = lappend(draft->request.sorts, sort);
		return true;
	}
	return false;
}

/*
 * Drafts the request for a scan of "rel" that supplies "outputs" in the order of "pathkeys".
 * Returns false if leaves cannot be asked for that order.
 */
bool
stride_draft_request(RequestDraft *draft, PlannerInfo *root, RelOptInfo *rel, List *outputs,
					 List *restrictions, List *pathkeys)
{
	Translation translation = {root, rel, draft};
	int *first_late_id = &draft->request.first_late_id;
	ListCell *cell;

	*draft = (RequestDraft){.request = {.first_late_id = 1, .role = rel->userid}};
	find_first_free_id((Node *) extract_actual_clauses(restrictions, false), first_late_id);
	foreach(cell, pathkeys)
	{
		ListCell *member;

		foreach(member, lfirst_node(PathKey, cell)->pk_eclass->ec_members)
			find_first_free_id((Node *) ((EquivalenceMember *) lfirst(member))->em_expr,
							   first_late_id);
	}

	divide_restrictions(restrictions, &translation);
	add_columns((Node *) outputs, &translation);
	add_columns((Node *) draft->node_quals, &translation);
	foreach(cell, pathkeys)
	{
		if (!add_sort(lfirst(cell), &translation))
			return false;
	}
	draft->request.targets = (List *) translate((Node *) draft->targets, &translation);
	return true;
}

/*
 * Whether a condition could fail, or have its effects, on other rows than in stock. "restrictions"
 * are in the order that stock applies them in, but leaves go first, and a join's conditions are
 * among them.
 */
bool
stride_upsets_order_of_conditions(const RequestDraft *draft, RelOptInfo *rel, List *restrictions)
{
	const ListCell *next_in_leaf = list_head(draft->request.leaf_quals);
	bool overtakes = false;
	bool overtakes_volatile = false;
	bool follows_unsafe_join = false;
	ListCell *cell;

	foreach(cell, restrictions)
	{
		RestrictInfo *restriction = lfirst(cell);
		bool is_join = !bms_is_subset(restriction->clause_relids, rel->relids);
		bool may_fail;

		if (restriction->pseudoconstant)
			continue;
		if (follows_unsafe_join && !is_join)
			return true;
		if (list_member_ptr(draft->node_quals, restriction->clause))
		{
			overtakes = true;
			overtakes_volatile |= contain_volatile_functions((Node *) restriction->clause);
			continue;
		}
		may_fail = contain_leaked_vars(lfirst(next_in_leaf));
		if (overtakes_volatile || (overtakes && may_fail))
			return true;
		follows_unsafe_join |= is_join && may_fail;
		next_in_leaf = lnext(draft->request.leaf_quals, next_in_leaf);
	}
	return false;
}

KeyConditions
stride_key_conditions(const ScanRequest *request)
{
	return (KeyConditions){REQUEST_VARNO,  request->prune_quals, request->first_late_id,
						   request->sorts, request->targets,	 request->leaf_quals};
}

/* The request as a node tree, which plans can be copied with. */
List *
stride_pack_request(const ScanRequest *request)
{
	List *packed = list_make5(request->targets, request->sorts, request->leaf_quals,
							  request->prune_quals, request->param_ids);

	packed = lappend(packed, makeInteger(request->first_late_id));
	packed = lappend(packed, makeFloat(psprintf("%e", request->fraction)));
	packed = lappend(packed, makeBoolean(request->stops_early));
	packed = lappend(packed, makeInteger(request->access));
	packed = lappend(packed, list_make1_oid(request->role));
	packed = lappend(packed, makeInteger((int) request->prepared_id));
	packed = lappend(packed, makeBoolean(request->locks_late));
	return lappend(packed, request->partitions);
}

void
stride_unpack_request(ScanRequest *request, List *packed)
{
	request->targets = list_nth(packed, PACKED_TARGETS);
	request->sorts = list_nth(packed, PACKED_SORTS);
	request->leaf_quals = list_nth(packed, PACKED_LEAF_QUALS);
	request->prune_quals = list_nth(packed, PACKED_PRUNE_QUALS);
	request->param_ids = list_nth(packed, PACKED_PARAM_IDS);
	request->first_late_id = intVal(list_nth(packed, PACKED_FIRST_LATE_ID));
	request->fraction = floatVal(list_nth(packed, PACKED_FRACTION));
	request->stops_early = boolVal(list_nth(packed, PACKED_STOPS_EARLY));
	request->access = intVal(list_nth(packed, PACKED_ACCESS));
	request->role = linitial_oid(list_nth(packed, PACKED_ROLE));
	request->prepared_id = (uint32) intVal(list_nth(packed, PACKED_PREPARED_ID));
	request->locks_late = boolVal(list_nth(packed, PACKED_LOCKS_LATE));
	request->partitions = list_nth(packed, PACKED_PARTITIONS);
}
