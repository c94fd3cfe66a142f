/*
 * append_paths.c
 *		Reads a relation, with its partitions or children, by a node of ours on each suitable table.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/appendinfo.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
#include "partitioning/partbounds.h"

#include "nodes/common/append_paths.h"
#include "nodes/common/index_paths.h"

/* Estimated: what the executor spends to set up a node of ours and its scans. */
#define MOST_OPENING_COST (100 * cpu_tuple_cost)

/* One path for each table of a hierarchy. */
typedef struct MemberPaths
{
	TablePathMaker maker;
	void *context;
	List *paths;
	bool any_ours;
	bool any_nested; /* some are not the relation's own children */
} MemberPaths;

/*
 * Whether the relation's rows are just those of its own indexes or children. A custom scan may add
 * any.
 */
static bool
is_ordinary(RelOptInfo *rel, RangeTblEntry *rte)
{
	ListCell *cell;

	/* A sub-select with children is a UNION ALL. */
	if ((rte->rtekind != RTE_RELATION && !rte->inh) || rte->tablesample != NULL)
		return false;

	foreach(cell, rel->pathlist)
	{
		Path *path = lfirst(cell);

		if (IsA(path, ProjectionPath))
			path = ((ProjectionPath *) path)->subpath;
		if (IsA(path, CustomPath))
			return false;
	}
	return true;
}

Node *
stride_in_table_terms(PlannerInfo *root, Node *expr, TableRequest request)
{
	ListCell *cell;

	foreach(cell, request.lineage)
	{
		AppendRelInfo *link = lfirst_node(AppendRelInfo, cell);

		expr = adjust_appendrel_attrs(root, expr, 1, &link);
	}
	return expr;
}

static TableRequest
request_for_child(PlannerInfo *root, TableRequest request, AppendRelInfo *link)
{
	request.lineage = lappend(list_copy(request.lineage), link);
	request.target = copy_pathtarget(request.target);
	request.target->exprs =
		(List *) adjust_appendrel_attrs(root, (Node *) request.target->exprs, 1, &link);
	return request;
}

/* Takes our path if it beats the member's usual one, counting the work that rows cause above. */
static void
add_member_path(PlannerInfo *root, RelOptInfo *member, TableRequest request, Path *ours,
				MemberPaths *members)
{
	Path *usual = member->cheapest_total_path;
	Path *in_order = stride_path_in_order(root, member, usual, request.pathkeys);
	Path *presorted = get_cheapest_fractional_path_for_pathkeys(member->pathlist, request.pathkeys,
																NULL, request.fraction);

	if (presorted != NULL &&
		compare_fractional_path_costs(presorted, in_order, request.fraction) < 0)
		usual = in_order = presorted;
	if (ours != NULL &&
		compare_fractional_path_costs(stride_path_in_order(root, member, ours, request.pathkeys),
									  in_order, request.fraction) < 0)
	{
		members->paths = lappend(members->paths, ours);
		members->any_ours = true;
	}
	else
		members->paths =
			lappend(members->paths, create_projection_path(root, member, usual, request.target));
}

static void
collect_member_paths(PlannerInfo *root, RelOptInfo *parent, TableRequest request,
					 MemberPaths *members)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, root->append_rel_list)
	{
		AppendRelInfo *link = lfirst_node(AppendRelInfo, cell);
		RelOptInfo *child = root->simple_rel_array[link->child_relid];
		RangeTblEntry *rte = root->simple_rte_array[link->child_relid];
		TableRequest child_request;

		if (link->parent_relid != parent->relid || IS_DUMMY_REL(child))
			continue;

		child_request = request_for_child(root, request, link);
		members->any_nested |= rte->inh;
		if (!is_ordinary(child, rte))
			add_member_path(root, child, child_request, NULL, members);
		else if (rte->inh)
			collect_member_paths(root, child, child_request, members);
		else
			add_member_path(root, child, child_request,
							members->maker(root, child, child_request, members->context), members);
	}
}

/* The direction, if any, in which the relation's partitions follow one another in this order. */
static ScanDirection
direction_of_partitions(PlannerInfo *root, RelOptInfo *rel, List *pathkeys)
{
	if (!IS_PARTITIONED_REL(rel) || !partitions_are_ordered(rel->boundinfo, rel->live_parts))
		return NoMovementScanDirection;
	for (int direction = BackwardScanDirection; direction <= ForwardScanDirection; direction += 2)
	{
		bool is_partial;
		List *own = build_partition_pathkeys(root, rel, direction, &is_partial);

		if (own != NIL && (pathkeys_contained_in(pathkeys, own) ||
						   (!is_partial && pathkeys_contained_in(own, pathkeys))))
			return direction;
	}
	return NoMovementScanDirection;
}

/* Every member is set up, even one that never runs. An index scan's start is about that price. */
static Cost
cost_of_opening(List *members)
{
	Cost cost = 0;
	ListCell *cell;

	foreach(cell, members)
		cost += Min(((Path *) lfirst(cell))->startup_cost, MOST_OPENING_COST);
	return cost;
}

Cost
stride_cost_of_opening_members(const Path *path)
{
	if (IsA(path, ProjectionPath))
		path = ((const ProjectionPath *) path)->subpath;
	if (IsA(path, MergeAppendPath))
		return cost_of_opening(((const MergeAppendPath *) path)->subpaths);
	return IsA(path, AppendPath) ? cost_of_opening(((const AppendPath *) path)->subpaths) : 0;
}

static Path *
ordered_append_path(PlannerInfo *root, RelOptInfo *rel, List *members, List *pathkeys,
					ScanDirection direction)
{
	List *in_turn = NIL;
	Path *append;
	ListCell *cell;

	foreach(cell, members)
	{
		Path *member = lfirst(cell);

		member = stride_path_in_order(root, member->parent, member, pathkeys);
		in_turn =
			ScanDirectionIsForward(direction) ? lappend(in_turn, member) : lcons(member, in_turn);
	}
	append = (Path *) create_append_path(root, rel, in_turn, NIL, pathkeys, NULL, 0, false, -1);

	/* Stock charges every member's start at once, though the later ones may never start. */
	append->startup_cost =
		((Path *) linitial(in_turn))->startup_cost + cost_of_opening(list_copy_tail(in_turn, 1));
	return append;
}

static List *
append_paths(PlannerInfo *root, RelOptInfo *rel, const MemberPaths *members, List *pathkeys)
{
	Path *append =
		(Path *) create_append_path(root, rel, members->paths, NIL, NIL, NULL, 0, false, -1);
	List *paths = list_make1(stride_path_in_order(root, rel, append, pathkeys));
	ScanDirection direction;

	if (pathkeys == NIL)
		return paths;
	direction = members->any_nested ? NoMovementScanDirection
									: direction_of_partitions(root, rel, pathkeys);
	if (direction != NoMovementScanDirection)
		return lappend(paths, ordered_append_path(root, rel, members->paths, pathkeys, direction));
	return lappend(paths, create_merge_append_path(root, rel, members->paths, pathkeys, NULL));
}

List *
stride_paths_by_table(PlannerInfo *root, RelOptInfo *rel, List *pathkeys, double fraction,
					  TablePathMaker maker, void *context)
{
	RangeTblEntry *rte = root->simple_rte_array[rel->relid];
	TableRequest request = {rel->reltarget, pathkeys, fraction, NIL};
	Path *path;

	Assert(rel->reloptkind == RELOPT_BASEREL);
	if (!is_ordinary(rel, rte) || IS_DUMMY_REL(rel))
		return NIL;
	if (rte->inh)
	{
		MemberPaths members = {maker, context};

		collect_member_paths(root, rel, request, &members);
		return members.any_ours ? append_paths(root, rel, &members, pathkeys) : NIL;
	}

	path = maker(root, rel, request, context);
	return path != NULL ? list_make1(stride_path_in_order(root, rel, path, pathkeys)) : NIL;
}

RelOptInfo *
stride_typical_table(PlannerInfo *root, RelOptInfo *rel, TableRequest *request)
{
	*request = (TableRequest){NULL};
	while (root->simple_rte_array[rel->relid]->inh)
	{
		RelOptInfo *parent = rel;
		AppendRelInfo *largest = NULL;
		ListCell *cell;

		foreach(cell, root->append_rel_list)
		{
			AppendRelInfo *link = lfirst_node(AppendRelInfo, cell);
			RelOptInfo *child = root->simple_rel_array[link->child_relid];

			if (link->parent_relid == parent->relid && (largest == NULL || child->rows > rel->rows))
			{
				largest = link;
				rel = child;
			}
		}
		if (largest == NULL)
			return NULL;
		request->lineage = lappend(request->lineage, largest);
	}
	return rel;
}
