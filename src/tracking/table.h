/*
 * table.h
 *		Each statement's times and features, over all connections.
 */
#ifndef STRIDE_TRACKING_TABLE_H
#define STRIDE_TRACKING_TABLE_H

#include "datatype/timestamp.h"

#include "base/features.h"
#include "tracking/sample.h"

typedef struct StatementKey
{
	uint64 query_id; /* 0 in a free entry */
	Oid user;
	Oid database;
} StatementKey;

typedef struct TrackedStatement
{
	StatementKey key;
	TimestampTz last_call;
	Features features;
	Sample ours;
	Sample control;
} TrackedStatement;

/* A call, or the part of one that a further fetch from its portal has added. */
typedef struct TimedCall
{
	StatementKey key;
	TimestampTz end;
	int64 microseconds;
	int64 earlier; /* the microseconds of the call's other parts */
	Features features;
	bool is_new;
	bool is_control;
} TimedCall;

extern Size stride_statements_shmem_size(void);
extern void stride_statements_shmem_init(void *memory, bool found);

/* Unless the library is preloaded, there is no table and the rest must not be called. */
extern void stride_record_call(const TimedCall *call);
extern void stride_visit_statements(void (*visit)(const TrackedStatement *, void *),
									void *argument);
extern void stride_reset_statements(void);

#endif
