/*
 * tables.h
 *		Reaches the tables that are written without a plan: by COPY, or by logical replication.
 */
#ifndef STRIDE_WRITES_TABLES_H
#define STRIDE_WRITES_TABLES_H

#include "nodes/parsenodes.h"
#include "storage/lockdefs.h"

/* An INSERT's or a MERGE's also names its source. To mistake another for it is harmless. */
static inline bool
is_range_table_of_copy(const List *range_table)
{
	return list_length(range_table) == 1 &&
		   linitial_node(RangeTblEntry, range_table)->rellockmode == RowExclusiveLock;
}

/* For COPY FROM, once it has locked the table and before it opens the indexes. */
extern void stride_reach_copy_table(const RangeTblEntry *table);

/* For just before each commit. */
extern void stride_reach_written_tables(void);

#endif
