/*
 * leaf_query.c
 *		Plans a request for one leaf, as a query of its own.
 *
 * As in stock, privileges and policies are those of the table that the query names. The leaf
 * requires no privilege, and the rewriter, which would add its policies, never sees this query.
 */
#include "postgres.h"

#include "jit/jit.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/planmain.h"
#include "rewrite/rewriteManip.h"

#include "compat/hooks.h"
#include "compat/partition.h"
#include "partition/leaf_query.h"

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

static Query *
build_query(const ScanRequest *request, Relation leaf, Relation top, bool *names_row_type)
{
	Query *query = makeNode(Query);
	RangeTblRef *from = makeNode(RangeTblRef);
	/* This also converts a whole-row value to the row type of "top". */
	List *mapped = (List *) map_variable_attnos(
		copyObject((Node *) list_make2(request->targets, request->leaf_quals)), REQUEST_VARNO, 0,
		stride_map_columns(top, leaf), leaf->rd_rel->reltype, names_row_type);
	List *quals = lsecond(mapped);
	ListCell *cell;

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->rtable = list_make1(leaf_range_entry(leaf));
	stride_waive_privileges(query, linitial(query->rtable), request->role);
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

/* "names_row_type" says whether the plan mentions the leaf's own row type. */
PlannedStmt *
stride_plan_leaf(const ScanRequest *request, Relation leaf, Relation top, ParamListInfo values,
				 bool *names_row_type)
{
	Query *query = build_query(request, leaf, top, names_row_type);
	int options = request->fraction > 0 ? CURSOR_OPT_FAST_PLAN : 0;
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
	PG_TRY();
	{
		statement = call_planner(standard_planner, (PlannerCall){query, NULL, options, values});
	}
	PG_FINALLY();
	{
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
