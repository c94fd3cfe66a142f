/*
 * hooks.h
 *		Differences between majors in the planner's and the executor's hooks.
 */
#ifndef STRIDE_COMPAT_HOOKS_H
#define STRIDE_COMPAT_HOOKS_H

#include "optimizer/pathnode.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"

/* The planner's arguments, which a hook must pass on whole. Those not named may be left zero. */
typedef struct PlannerCall
{
	Query *query;
	const char *text;
	int options;
	ParamListInfo params;
#if PG_VERSION_NUM >= 190000
	struct ExplainState *explain;
#endif
} PlannerCall;

/* A planner hook's parameter list, and the PlannerCall that holds those parameters. */
#if PG_VERSION_NUM >= 190000
#define PLANNER_PARAMETERS                                                                         \
	Query *query, const char *text, int options, ParamListInfo params, struct ExplainState *explain
#define PLANNER_CALL ((PlannerCall){query, text, options, params, explain})
#else
#define PLANNER_PARAMETERS Query *query, const char *text, int options, ParamListInfo params
#define PLANNER_CALL ((PlannerCall){query, text, options, params})
#endif

/* "planner" is a hook, standard_planner or pg_plan_query. */
static inline PlannedStmt *
call_planner(planner_hook_type planner, PlannerCall call)
{
#if PG_VERSION_NUM >= 190000
	return planner(call.query, call.text, call.options, call.params, call.explain);
#else
	return planner(call.query, call.text, call.options, call.params);
#endif
}

/*
 * The hook that sees a relation once the planner has read its size and indexes. Among its
 * parameters are "root" and "rel". From 19 it is also called for subqueries, functions and so on.
 */
#if PG_VERSION_NUM >= 190000
typedef build_simple_rel_hook_type new_relation_hook_type;
#define new_relation_hook build_simple_rel_hook
#define NEW_RELATION_PARAMETERS PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *rte
#define NEW_RELATION_ARGUMENTS root, rel, rte
#else
typedef get_relation_info_hook_type new_relation_hook_type;
#define new_relation_hook get_relation_info_hook
#define NEW_RELATION_PARAMETERS PlannerInfo *root, Oid oid, bool is_parent, RelOptInfo *rel
#define NEW_RELATION_ARGUMENTS root, oid, is_parent, rel
#endif

/* Among the parameters of ExecutorCheckPerms_hook is "range_table". It may be empty. */
#if PG_VERSION_NUM >= 160000
#define CHECK_PERMISSIONS_PARAMETERS List *range_table, List *permissions, bool raises_error
#define CHECK_PERMISSIONS_ARGUMENTS range_table, permissions, raises_error
#define FIRST_PERMISSIONS                                                                          \
	(permissions != NIL ? linitial_node(RTEPermissionInfo, permissions)->requiredPerms : 0)
#else
#define CHECK_PERMISSIONS_PARAMETERS List *range_table, bool raises_error
#define CHECK_PERMISSIONS_ARGUMENTS range_table, raises_error
#define FIRST_PERMISSIONS                                                                          \
	(range_table != NIL ? linitial_node(RangeTblEntry, range_table)->requiredPerms : 0)
#endif

#if PG_VERSION_NUM >= 180000
#define EXECUTOR_RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count
#define EXECUTOR_RUN_ARGUMENTS query, direction, count
#else
#define EXECUTOR_RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define EXECUTOR_RUN_ARGUMENTS query, direction, count, once
#endif

#endif
