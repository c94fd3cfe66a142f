/*
 * writes.h
 *		Differences between majors in privileges, scans and the record of written tables.
 */
#ifndef STRIDE_COMPAT_WRITES_H
#define STRIDE_COMPAT_WRITES_H

#include "access/genam.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "pgstat.h"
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

/* For a scan that no plan node runs. */
static inline IndexScanDesc
begin_index_scan(Relation table, Relation index, Snapshot snapshot, int nkeys)
{
#if PG_VERSION_NUM >= 180000
	return index_beginscan(table, index, snapshot, NULL, nkeys, 0);
#else
	return index_beginscan(table, index, snapshot, nkeys, 0);
#endif
}

static inline Oid
counted_table(const PgStat_TableStatus *counts)
{
#if PG_VERSION_NUM >= 160000
	return counts->id;
#else
	return counts->t_id;
#endif
}

#endif
