/*
 * leaf_query.c
 *		Plans a request for one leaf, as a query of its own.
 *
 * As in stock, privileges and policies are those of the table that the query names. The leaf
 * requires no privilege, and the rewriter, which would add its policies, never sees this query.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "jit/jit.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/planmain.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "compat/hooks.h"
#include "compat/partition.h"
#include "nodes/lazy_scan/exec/leaf_query.h"
#include "partition/late_index.h"

static LeafQuery *being_planned = NULL;

static RangeTblEntry *
leaf_range_entry(Relation leaf)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	TupleDesc columns = RelationGetDescr(leaf);
	List *names = NIL;

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		names = lappend(names,
						makeString(pstrdup(column->attisdropped ? "" : NameStr(column->attname))));
	}
	rte->rtekind = RTE_RELATION;
	rte->relid = RelationGetRelid(leaf);
	rte->relkind = leaf->rd_rel->relkind;
	rte->rellockmode = AccessShareLock;
	rte->inFromCl = true;
	rte->eref = makeAlias(RelationGetRelationName(leaf), names);
	return rte;
}

/*
 * A function may take an external Param to be the same in all its calls, but a late one changes
 * with each scan. COALESCE hides that it is one. PostgreSQL's own operators assume no such thing.
 */
static Node *
disguise_late_params(Node *node, const ScanRequest *request)
{
	CoalesceExpr *disguise;

	if (node == NULL)
		return NULL;
	if ((IsA(node, OpExpr) && ((OpExpr *) node)->opno < FirstGenbkiObjectId) ||
		IsA(node, ScalarArrayOpExpr))
	{
		Node *copy = copyObject(node);
		ListCell *cell;

		foreach(cell,
				IsA(copy, OpExpr) ? ((OpExpr *) copy)->args : ((ScalarArrayOpExpr *) copy)->args)
		{
			if (!IsA(lfirst(cell), Param))
				lfirst(cell) = disguise_late_params(lfirst(cell), request);
		}
		return copy;
	}
	if (!IsA(node, Param) || ((Param *) node)->paramid < request->first_late_id)
		return expression_tree_mutator(node, disguise_late_params,
									   unconstify(ScanRequest *, request));

	disguise = makeNode(CoalesceExpr);
	disguise->coalescetype = exprType(node);
	disguise->coalescecollid = exprCollation(node);
	disguise->args = list_make1(copyObject(node));
	disguise->location = -1;
	return (Node *) disguise;
}

/* This also converts a whole-row value to the row type of the request's table. */
static List *
in_leaf_terms(List *expressions, LeafQuery *leaf_query)
{
	Relation table = table_open(leaf_query->table, NoLock);
	AttrMap *columns = stride_map_columns(table, leaf_query->leaf);

	table_close(table, NoLock);
	return (List *) map_variable_attnos(
		disguise_late_params((Node *) expressions, leaf_query->request), REQUEST_VARNO, 0, columns,
		leaf_query->leaf->rd_rel->reltype, &leaf_query->names_row_type);
}

/*
 * Statistics are kept from a role that cannot read the leaf, though stock asks only about the
 * table. They reveal nothing here: the query has passed its checks, and the leaf's conditions may
 * see all of its rows.
 */
static Oid
planning_role(const LeafQuery *leaf_query)
{
	Form_pg_class leaf = leaf_query->leaf->rd_rel;

	return leaf->relkind == RELKIND_FOREIGN_TABLE ? leaf_query->request->role : leaf->relowner;
}

static Query *
build_query(LeafQuery *leaf_query)
{
	const ScanRequest *request = leaf_query->request;
	Query *query = makeNode(Query);
	RangeTblRef *from = makeNode(RangeTblRef);
	List *mapped = in_leaf_terms(list_make2(request->targets, request->leaf_quals), leaf_query);
	List *quals = lsecond(mapped);
	ListCell *cell;

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->rtable = list_make1(leaf_range_entry(leaf_query->leaf));
	stride_waive_privileges(query, linitial(query->rtable), planning_role(leaf_query));
	from->rtindex = REQUEST_VARNO;
	query->jointree =
		makeFromExpr(list_make1(from), quals != NIL ? (Node *) make_ands_explicit(quals) : NULL);

	foreach(cell, (List *) linitial(mapped))
		query->targetList =
			lappend(query->targetList,
					makeTargetEntry(lfirst(cell), foreach_current_index(cell) + 1, NULL, false));
	query->sortClause = copyObject(request->sorts);
	foreach(cell, query->sortClause)
	{
		Index number = lfirst_node(SortGroupClause, cell)->tleSortGroupRef;

		list_nth_node(TargetEntry, query->targetList, number - 1)->ressortgroupref = number;
	}
	return query;
}

/*
 * The leaf may have gained a constraint or an index since the snapshot was taken, which its rows as
 * the snapshot sees them need not agree with.
 */
void
stride_hide_recent_facts(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	if (being_planned == NULL ||
		planner_rt_fetch(rel->relid, root)->relid != RelationGetRelid(being_planned->leaf))
		return;
	stride_forget_not_null(rel);
	foreach(cell, rel->indexlist)
	{
		if (!stride_index_suits_snapshot(lfirst_node(IndexOptInfo, cell)->indexoid,
										 being_planned->snapshot))
			rel->indexlist = foreach_delete_current(rel->indexlist, cell);
	}
}

/* Other extensions' planner hooks see this as a statement with no query id, which none counts. */
PlannedStmt *
stride_plan_leaf(LeafQuery *leaf_query)
{
	const ScanRequest *request = leaf_query->request;
	LeafQuery *outer = being_planned;
	Query *query = build_query(leaf_query);
	int options = request->fraction > 0 ? CURSOR_OPT_FAST_PLAN | CURSOR_OPT_NO_SCROLL : 0;
	double session_fraction = cursor_tuple_fraction;
	int session_exclusion = constraint_exclusion;
	bool session_seqscan = enable_seqscan;
	bool session_bitmapscan = enable_bitmapscan;
	PlannedStmt *statement;

	/* A LIMIT would be sent to a foreign server, though we may need more rows than it says. */
	cursor_tuple_fraction = request->fraction;
	/* Other leaves may use this plan, and their constraints differ. */
	constraint_exclusion = CONSTRAINT_EXCLUSION_OFF;
	enable_seqscan &= request->access == ACCESS_ANY;
	enable_bitmapscan &= request->access != ACCESS_INDEX;
	being_planned = leaf_query;
	PG_TRY();
	{
		statement =
			call_planner(planner, (PlannerCall){query, "", options, leaf_query->likely_values});
	}
	PG_FINALLY();
	{
		being_planned = outer;
		cursor_tuple_fraction = session_fraction;
		constraint_exclusion = session_exclusion;
		enable_seqscan = session_seqscan;
		enable_bitmapscan = session_bitmapscan;
	}
	PG_END_TRY();
	/* In a leaf without the index, the cost of a disabled scan would call for compilation. */
	if (request->access != ACCESS_ANY)
		statement->jitFlags = PGJIT_NONE;
	return statement;
}
