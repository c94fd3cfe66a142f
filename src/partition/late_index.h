/*
 * late_index.h
 *		Decides whether an index that is chosen in mid-statement has all of a snapshot's rows.
 */
#ifndef STRIDE_PARTITION_LATE_INDEX_H
#define STRIDE_PARTITION_LATE_INDEX_H

#include "utils/snapshot.h"

/* May lock the index, so that the answer holds. */
extern bool stride_index_suits_snapshot(Oid index, Snapshot snapshot);

#endif
