/*
 * executor.h
 *		Differences between majors in scans, the executor's state and the record of written tables.
 */
#ifndef STRIDE_COMPAT_EXECUTOR_H
#define STRIDE_COMPAT_EXECUTOR_H

#include "access/genam.h"
#include "nodes/execnodes.h"
#include "pgstat.h"

/* Begins the scan of an IndexScanState or IndexOnlyScanState, whose fields have this prefix. */
#if PG_VERSION_NUM >= 180000
#define begin_node_index_scan(node, prefix)                                                        \
	index_beginscan((node)->ss.ss_currentRelation, (node)->prefix##_RelationDesc,                  \
					(node)->ss.ps.state->es_snapshot, &(node)->prefix##_Instrument,                \
					(node)->prefix##_NumScanKeys, (node)->prefix##_NumOrderByKeys)
#else
#define begin_node_index_scan(node, prefix)                                                        \
	index_beginscan((node)->ss.ss_currentRelation, (node)->prefix##_RelationDesc,                  \
					(node)->ss.ps.state->es_snapshot, (node)->prefix##_NumScanKeys,                \
					(node)->prefix##_NumOrderByKeys)
#endif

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

static inline void
forget_processed_rows(EState *estate)
{
	estate->es_processed = 0;
#if PG_VERSION_NUM >= 160000
	estate->es_total_processed = 0;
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
