/*
 * privileges.h
 *		Differences between majors in checking privileges.
 */
#ifndef STRIDE_COMPAT_PRIVILEGES_H
#define STRIDE_COMPAT_PRIVILEGES_H

#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "utils/acl.h"

static inline bool
may_use_schema(Oid role, Oid schema)
{
#if PG_VERSION_NUM >= 160000
	return object_aclcheck(NamespaceRelationId, schema, role, ACL_USAGE) == ACLCHECK_OK;
#else
	return pg_namespace_aclcheck(schema, role, ACL_USAGE) == ACLCHECK_OK;
#endif
}

static inline bool
may_execute(Oid role, Oid function)
{
#if PG_VERSION_NUM >= 160000
	return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE) == ACLCHECK_OK;
#else
	return pg_proc_aclcheck(function, role, ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

/* On its tables and columns, as the executor does when it starts. That calls the hook too. */
static inline void
check_statement_privileges(const PlannedStmt *statement)
{
#if PG_VERSION_NUM >= 160000
	ExecCheckPermissions(statement->rtable, statement->permInfos, true);
#else
	ExecCheckRTPerms(statement->rtable, true);
#endif
}

/* A SELECT that a rule has made, or whose FOR UPDATE was planned away, needs others. */
static inline bool
needs_only_select_privilege(const PlannedStmt *statement)
{
	AclMode needed = 0;
	ListCell *cell;

#if PG_VERSION_NUM >= 160000
	foreach(cell, statement->permInfos)
		needed |= lfirst_node(RTEPermissionInfo, cell)->requiredPerms;
#else
	foreach(cell, statement->rtable)
		needed |= lfirst_node(RangeTblEntry, cell)->requiredPerms;
#endif
	return (needed & ~ACL_SELECT) == 0;
}

#endif
