/*
 * tables.h
 *		Reaches the tables that are written without a plan: by COPY, or by logical replication.
 */
#ifndef STRIDE_WRITES_TABLES_H
#define STRIDE_WRITES_TABLES_H

#include "nodes/parsenodes.h"

/* An INSERT's or a MERGE's range table also names its source. */
static inline bool
is_copy_from(const List *range_table, AclMode first_permissions)
{
	return list_length(range_table) == 1 && first_permissions == ACL_INSERT;
}

/* For COPY FROM, once it has locked the table and before it opens the indexes. */
extern void stride_reach_copy_table(const RangeTblEntry *table);

/* For just before each commit. */
extern void stride_reach_written_tables(void);

#endif
