/*
 * rejoin.c
 *		Plans a query's joins again, around our paths for one of its tables.
 *
 * Offering those paths to the planner's own search would cost every query time, and would displace
 * the plan that a guard has to fall back on. So this runs afterwards, once stock's plan has proved
 * costly, and adds one relation at a time. Like the genetic optimizer, it builds its joins in a
 * list of their own.
 */
#include "postgres.h"

#include "optimizer/joininfo.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "nodes/common/rejoin.h"

bool
stride_can_rejoin(PlannerInfo *root, RelOptInfo *rel, bool may_be_nullable)
{
	ListCell *cell;

	foreach(cell, root->join_info_list)
	{
		SpecialJoinInfo *join = lfirst_node(SpecialJoinInfo, cell);

		if (join->jointype == JOIN_FULL || (bms_overlap(join->syn_righthand, rel->relids) &&
											!(may_be_nullable && join->jointype == JOIN_LEFT)))
			return false;
	}
	return bms_is_empty(rel->lateral_relids);
}

/* First the tables that their own conditions thin most, then stock's joins, the smallest first. */
static int
compare_partners(const ListCell *a, const ListCell *b)
{
	const RelOptInfo *left = lfirst(a);
	const RelOptInfo *right = lfirst(b);
	int sizes = bms_num_members(left->relids) - bms_num_members(right->relids);
	double shares =
		left->rows / Max(left->tuples, left->rows) - right->rows / Max(right->tuples, right->rows);

	return sizes != 0 ? sizes : (shares > 0) - (shares < 0);
}

static RelOptInfo *
join_one_more(PlannerInfo *root, RelOptInfo *so_far, List *partners)
{
	ListCell *cell;

	foreach(cell, partners)
	{
		RelOptInfo *partner = lfirst(cell);
		RelOptInfo *join;

		if (bms_overlap(partner->relids, so_far->relids) ||
			!(have_relevant_joinclause(root, so_far, partner) ||
			  have_join_order_restriction(root, so_far, partner)))
			continue;
		join = make_join_rel(root, so_far, partner);
		if (join != NULL && join->pathlist != NIL)
		{
			set_cheapest(join);
			return join;
		}
	}
	return NULL;
}

/* The relation will be joined neither in parallel nor by partition. */
static void
give_only_paths(RelOptInfo *rel, List *paths, double rows)
{
	rel->rows = rows;
	rel->pathlist = paths;
	rel->partial_pathlist = NIL;
	rel->consider_parallel = rel->consider_partitionwise_join = false;
	set_cheapest(rel);
}

List *
stride_rejoin(PlannerInfo *root, RelOptInfo *joined, RelOptInfo *rel, List *paths, double rows)
{
	List *stock_joins = root->join_rel_list;
	struct HTAB *stock_hash = root->join_rel_hash;
	RelOptInfo stock_rel = *rel;
	RelOptInfo *so_far = rel;
	List *partners;
	List *result = NIL;
	ListCell *cell;

	root->join_rel_list = NIL;
	root->join_rel_hash = NULL;
	foreach(cell, stock_joins)
	{
		RelOptInfo *join = lfirst(cell);

		if (IS_JOIN_REL(join) && !IS_OTHER_REL(join) && !bms_overlap(join->relids, rel->relids) &&
			join->cheapest_total_path != NULL)
			root->join_rel_list = lappend(root->join_rel_list, join);
	}
	partners = list_copy(root->join_rel_list);
	for (int relid = -1; (relid = bms_next_member(root->all_baserels, relid)) >= 0;)
		partners = lappend(partners, find_base_rel(root, relid));
	list_sort(partners, compare_partners);

	give_only_paths(rel, paths, rows);
	while (so_far != NULL && !bms_is_subset(root->all_baserels, so_far->relids))
		so_far = join_one_more(root, so_far, partners);
	*rel = stock_rel;
	root->join_rel_list = stock_joins;
	root->join_rel_hash = stock_hash;

	foreach(cell, so_far != NULL ? so_far->pathlist : NIL)
	{
		if (((Path *) lfirst(cell))->param_info == NULL)
			result = lappend(result,
							 create_projection_path(root, so_far, lfirst(cell), joined->reltarget));
	}
	return result;
}
