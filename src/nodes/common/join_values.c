/*
 * join_values.c
 *		The values that a join allows in a column, which can be read before the table is.
 *
 * The join itself stays in the plan, so the values only spare it rows that it would reject.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

#include "compat/planner.h"
#include "nodes/common/join_values.h"
#include "planner/comparison.h"

typedef struct ValueSearch
{
	PlannerInfo *root;
	RelOptInfo *rel;
	Cost most;
	List *found;
} ValueSearch;

/* Each value is likely to cost the scan a leaf. */
static Cost
cost_of_source(const Path *path)
{
	return path->total_cost + path->rows * random_page_cost;
}

/* The other table, or a join of it with yet others, which may leave fewer values. */
static Path *
cheapest_source(const ValueSearch *search, Var *value)
{
	List *rels = list_make1(find_base_rel(search->root, value->varno));
	Path *best = NULL;
	ListCell *cell;

	foreach(cell, list_concat(rels, search->root->join_rel_list))
	{
		RelOptInfo *source = lfirst(cell);
		Path *path = source->cheapest_total_path;

		if (!bms_overlap(source->relids, search->rel->relids) && path != NULL &&
			path->param_info == NULL && path->total_cost < search->most &&
			(best == NULL || cost_of_source(path) < cost_of_source(best)) &&
			list_member(source->reltarget->exprs, value))
			best = path;
	}
	return best;
}

/* The index will compare the values with rows that a security condition has not yet seen. */
static bool
may_see_any_row(const ValueSearch *search, const JoinValues *values, Oid own_type, Index level)
{
	Oid opno;

	if (level <= search->rel->baserestrict_min_security)
		return true;
	opno = get_opfamily_member(linitial_oid(values->opfamilies), own_type, values->type,
							   BTEqualStrategyNumber);
	return OidIsValid(opno) && get_func_leakproof(get_opcode(opno));
}

/* Only a plain column will do: an expression could fail on a row that the query would not reach. */
static void
consider(ValueSearch *search, JoinValues values, Oid own_type, Expr *other, Index level)
{
	PlannerInfo *root = search->root;
	Var *value = (Var *) (IsA(other, RelabelType) ? ((RelabelType *) other)->arg : other);
	PathTarget *target = create_empty_pathtarget();
	JoinValues *kept = NULL;
	Path *source;
	ListCell *cell;

	if (!IsA(value, Var) || !equal(value, below_outer_joins(root, (Node *) value)) ||
		!may_see_any_row(search, &values, own_type, level))
		return;
	source = cheapest_source(search, value);
	if (source == NULL ||
		source->rows *
				(double) (sizeof(Datum) + get_typavgwidth(value->vartype, value->vartypmod)) >
			work_mem * 1024.0)
		return;

	foreach(cell, search->found)
	{
		if (equal(((JoinValues *) lfirst(cell))->column, values.column))
			kept = lfirst(cell);
	}
	if (kept != NULL && cost_of_source(kept->path) <= cost_of_source(source))
		return;
	if (kept == NULL)
		search->found = lappend(search->found, kept = palloc(sizeof(JoinValues)));

	add_column_to_pathtarget(target, (Expr *) value, 0);
	values.path = (Path *) create_projection_path(root, source->parent, source, target);
	values.share = Min(source->rows / estimate_num_groups(root, list_make1(values.column),
														  search->rel->rows, NULL, NULL),
					   1);
	*kept = values;
}

static void
consider_equivalence(ValueSearch *search, EquivalenceClass *equivalence)
{
	ListCell *own_cell;
	ListCell *other_cell;

	if (equivalence->ec_has_const || equivalence->ec_has_volatile || equivalence->ec_broken)
		return;
	foreach(own_cell, equivalence->ec_members)
	{
		EquivalenceMember *own = lfirst(own_cell);

		if (!bms_equal(own->em_relids, search->rel->relids))
			continue;
		foreach(other_cell, equivalence->ec_members)
		{
			EquivalenceMember *other = lfirst(other_cell);

			if (!other->em_is_child && !bms_overlap(other->em_relids, own->em_relids))
				consider(search,
						 (JoinValues){(Node *) own->em_expr, equivalence->ec_opfamilies,
									  equivalence->ec_collation, other->em_datatype},
						 own->em_datatype, other->em_expr, equivalence->ec_min_security);
		}
	}
}

/* The condition of an outer join, which restricts only the side that it can make NULL. */
static void
consider_join_condition(ValueSearch *search, RestrictInfo *condition)
{
	OpExpr *test = (OpExpr *) condition->clause;
	int own = bms_equal(condition->left_relids, search->rel->relids) ? 0 : 1;
	Oid types[2];

	if (condition->mergeopfamilies == NIL || !condition->can_join ||
		(own == 1 && !bms_equal(condition->right_relids, search->rel->relids)) ||
		!join_clause_is_movable_to(condition, search->rel))
		return;
	op_input_types(test->opno, &types[0], &types[1]);
	consider(search,
			 (JoinValues){list_nth(test->args, own), condition->mergeopfamilies, test->inputcollid,
						  types[1 - own]},
			 types[own], list_nth(test->args, 1 - own), condition->security_level);
}

List *
stride_find_join_values(PlannerInfo *root, RelOptInfo *rel, Cost most)
{
	ValueSearch search = {root, rel, most, NIL};
	ListCell *cell;

	for (int i = -1; rel->has_eclass_joins && (i = bms_next_member(rel->eclass_indexes, i)) >= 0;)
		consider_equivalence(&search, list_nth(root->eq_classes, i));
	foreach(cell, rel->joininfo)
		consider_join_condition(&search, lfirst_node(RestrictInfo, cell));
	return search.found;
}

int
stride_column_for_values(PlannerInfo *root, const JoinValues *values, IndexOptInfo *index,
						 int ncolumns, TableRequest request)
{
	Node *expr = stride_in_table_terms(root, values->column, request);

	for (int column = 0; column < ncolumns; column++)
	{
		Oid opno;

		if (!match_index_to_operand(expr, column, index) ||
			index->indexcollations[column] != values->collation ||
			!list_member_oid(values->opfamilies, index->opfamily[column]))
			continue;
		opno = get_opfamily_member(index->opfamily[column], index->opcintype[column], values->type,
								   BTEqualStrategyNumber);
		if (OidIsValid(opno) && operator_follows_index(opno))
			return column;
	}
	return -1;
}
