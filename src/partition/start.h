/*
 * start.h
 *		Locks the partitions that are known at executor start, while the snapshot can still change.
 */
#ifndef STRIDE_PARTITION_START_H
#define STRIDE_PARTITION_START_H

#include "executor/executor.h"

/*
 * "lazy_scans" are the started plan's nodes. Returns false if it has ended the executor and moved
 * the snapshot, so that the caller must start the query again, as it has "restarts" times so far.
 */
extern bool stride_lock_known_partitions(QueryDesc *query, int eflags, List *lazy_scans,
										 int restarts);

#endif
