/*
 * exclusion.c
 *		Tells whether stock's planner is sure to compute a table's stable values.
 *
 * It computes them to estimate a leaf's rows. If constants and constraints rule out every leaf, it
 * never does, so a value that raises an error must not be computed by us either.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat/partition.h"
#include "partition/descendants.h"
#include "planner/partitioned/exclusion.h"

static bool
note_first_leaf(Oid partition, bool is_leaf, void *argument)
{
	Oid *first = argument;

	if (is_leaf && !OidIsValid(*first))
		*first = partition;
	return !OidIsValid(*first);
}

/* InvalidOid if constants leave none. The levels above it are locked in stock's order. */
static Oid
first_live_leaf(const LargeTable *table, List *quals)
{
	const RelOptInfo *first_child = linitial(table->members);
	Oid leaf = InvalidOid;
	DescendantWalk walk = {{table->rel->relid, quals},
						   VALUE_CONSTANT,
						   table->lock_mode,
						   table->root->glob->partition_directory,
						   note_first_leaf,
						   &leaf};

	if (first_child->part_scheme == NULL)
		return planner_rt_fetch(first_child->relid, table->root)->relid;
	stride_walk_descendants(&walk, table->oid, table->rel->live_parts);
	return leaf;
}

/* The planner has not given the leaf its conditions yet, so core is asked about a stand-in. */
static bool
is_excluded(const LargeTable *table, Relation leaf, List *quals)
{
	Relation top = table_open(table->oid, NoLock);
	RelOptInfo member = {
		.type = T_RelOptInfo, .reloptkind = RELOPT_OTHER_MEMBER_REL, .relid = table->relid};
	RangeTblEntry rte = {.type = T_RangeTblEntry,
						 .rtekind = RTE_RELATION,
						 .relid = RelationGetRelid(leaf),
						 .relkind = leaf->rd_rel->relkind};
	bool has_whole_row;
	ListCell *cell;

	quals = (List *) map_variable_attnos((Node *) quals, (int) table->relid, 0,
										 stride_map_columns(top, leaf), InvalidOid, &has_whole_row);
	table_close(top, NoLock);
	foreach(cell, quals)
	{
		RestrictInfo *restriction = makeNode(RestrictInfo);

		restriction->clause = lfirst(cell);
		member.baserestrictinfo = lappend(member.baserestrictinfo, restriction);
	}
	return relation_excluded_by_constraints(table->root, &member, &rte);
}

/*
 * Stock's estimates check no domain's constraints, and compute no XML, JSON or row comparison. Nor
 * do they call a function that returns record, as the input function of every row type does.
 */
static bool
is_folded_by_estimates(const Node *node)
{
	switch (nodeTag(node))
	{
		case T_ArrayCoerceExpr:
			return !contain_mutable_functions((Node *) ((const ArrayCoerceExpr *) node)->elemexpr);
		case T_CoerceViaIO:
			return !type_is_rowtype(exprType(node));
		case T_FuncExpr:
		case T_OpExpr:
			return exprType(node) != RECORDOID;
		case T_NullTest:
			return !((const NullTest *) node)->argisrow;
		case T_ArrayExpr:
		case T_BooleanTest:
		case T_BoolExpr:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_Const:
		case T_DistinctExpr:
		case T_FieldSelect:
		case T_List:
		case T_MinMaxExpr:
		case T_NullIfExpr:
		case T_RelabelType:
		case T_RowExpr:
		case T_ScalarArrayOpExpr:
		case T_SQLValueFunction:
		case T_SubscriptingRef:
			return true;
		default:
			return false;
	}
}

static bool
has_value_that_estimates_skip(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (!is_folded_by_estimates(node) && !contain_var_clause(node) &&
		stride_param_kinds(node, 0) == 0)
		return true;
	return expression_tree_walker(node, has_value_that_estimates_skip, NULL);
}

/* Called at a table's first partition. Only one leaf is examined, so false can be too cautious. */
bool
stride_may_compute_stable_values(const LargeTable *table)
{
	List *quals = extract_actual_clauses(table->rel->baserestrictinfo, false);
	Oid first;
	Relation leaf;
	bool is_estimated;

	if (has_value_that_estimates_skip((Node *) quals, NULL))
		return false;
	if (!contain_mutable_functions((Node *) quals))
		return true;
	if (relation_excluded_by_constraints(table->root, table->rel,
										 planner_rt_fetch(table->relid, table->root)))
		return false;
	first = first_live_leaf(table, quals);
	if (!OidIsValid(first) || (leaf = try_table_open(first, table->lock_mode)) == NULL)
		return false;
	is_estimated = !is_excluded(table, leaf, quals);
	table_close(leaf, table->lock_mode);
	return is_estimated;
}
