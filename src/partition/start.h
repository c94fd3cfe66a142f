/*
 * start.h
 *		Locks the partitions that are known at executor start, while the snapshot can still change.
 */
#ifndef STRIDE_PARTITION_START_H
#define STRIDE_PARTITION_START_H

#include "executor/executor.h"

extern void stride_lock_known_partitions(QueryDesc *query, int eflags,
										 ExecutorStart_hook_type start_again);

#endif
