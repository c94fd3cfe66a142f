/*
 * snapshots.h
 *		The moment at which stock would have held its locks on all partitions.
 */
#ifndef STRIDE_PARTITION_SNAPSHOTS_H
#define STRIDE_PARTITION_SNAPSHOTS_H

#include "utils/snapshot.h"

extern void stride_advance_snapshot(Snapshot snapshot, Snapshot now);
extern Snapshot stride_baseline_snapshot(Oid table, Snapshot query);

#endif
