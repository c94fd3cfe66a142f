/*
 * append_paths.c
 *		Reads a query's one relation, with its partitions or children, by loose scans.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/appendinfo.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"

#include "nodes/common/append_paths.h"
#include "nodes/distinct/table_path.h"

/* One scan for each table of a hierarchy. */
typedef struct MemberScans
{
	List *paths;
	bool any_loose;
} MemberScans;

/* Whether the relation's rows are just those of its own indexes or children. A custom scan may add
 * any. */
static bool
is_ordinary(RelOptInfo *rel, RangeTblEntry *rte)
{
	ListCell *cell;

	if (rte->rtekind != RTE_RELATION || rte->tablesample != NULL)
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

static LooseRequest
request_for_child(PlannerInfo *root, LooseRequest request, AppendRelInfo *child)
{
	request.keys = stride_keys_for_child(root, request.keys, child);
	request.target = copy_pathtarget(request.target);
	request.target->exprs =
		(List *) adjust_appendrel_attrs(root, (Node *) request.target->exprs, 1, &child);
	return request;
}

/* Scans a member loosely if that beats its usual scan, counting the work that rows cause above. */
static void
add_member_scan(PlannerInfo *root, RelOptInfo *member, LooseRequest request, Path *loose,
				MemberScans *scans)
{
	Path *usual = member->cheapest_total_path;

	if (loose != NULL &&
		compare_path_costs(stride_path_in_order(root, member, loose, request.pathkeys),
						   stride_path_in_order(root, member, usual, request.pathkeys),
						   TOTAL_COST) < 0)
	{
		scans->paths = lappend(scans->paths, loose);
		scans->any_loose = true;
	}
	else
		scans->paths =
			lappend(scans->paths, create_projection_path(root, member, usual, request.target));
}

static void
collect_member_scans(PlannerInfo *root, RelOptInfo *parent, LooseRequest request,
					 MemberScans *scans)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, root->append_rel_list)
	{
		AppendRelInfo *link = lfirst_node(AppendRelInfo, cell);
		RelOptInfo *child = root->simple_rel_array[link->child_relid];
		RangeTblEntry *rte = root->simple_rte_array[link->child_relid];
		LooseRequest child_request;

		if (link->parent_relid != parent->relid || IS_DUMMY_REL(child))
			continue;

		child_request = request_for_child(root, request, link);
		if (!is_ordinary(child, rte))
			add_member_scan(root, child, child_request, NULL, scans);
		else if (rte->inh)
			collect_member_scans(root, child, child_request, scans);
		else
			add_member_scan(root, child, child_request,
							stride_loose_table_path(root, child, child_request), scans);
	}
}

static List *
hierarchy_paths(PlannerInfo *root, RelOptInfo *rel, LooseRequest request)
{
	MemberScans scans = {NIL, false};
	Path *append;
	List *paths;

	collect_member_scans(root, rel, request, &scans);
	if (!scans.any_loose)
		return NIL;

	append = (Path *) create_append_path(root, rel, scans.paths, NIL, NIL, NULL, 0, false, -1);
	paths = list_make1(stride_path_in_order(root, rel, append, request.pathkeys));
	if (request.pathkeys != NIL)
		paths = lappend(paths,
						create_merge_append_path(root, rel, scans.paths, request.pathkeys, NULL));
	return paths;
}

List *
stride_loose_input_paths(PlannerInfo *root, RelOptInfo *rel, DistinctKeys keys, List *pathkeys)
{
	RangeTblEntry *rte = root->simple_rte_array[rel->relid];
	LooseRequest request = {keys, rel->reltarget, pathkeys};
	Path *path;

	if (!is_ordinary(rel, rte) || IS_DUMMY_REL(rel))
		return NIL;
	if (rte->inh)
		return hierarchy_paths(root, rel, request);

	path = stride_loose_table_path(root, rel, request);
	return path != NULL ? list_make1(stride_path_in_order(root, rel, path, pathkeys)) : NIL;
}
