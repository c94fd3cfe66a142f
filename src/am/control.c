/*
 * control.c
 *		What a plan node, or EXPLAIN, may ask of an index scan beneath it.
 */
#include "postgres.h"

#include "am/callbacks.h"
#include "am/control.h"
#include "am/eligibility.h"
#include "am/state.h"
#include "base/features.h"
#include "scan/alike.h"
#include "scan/groups.h"

bool
stride_node_counters(PlanState *node, ScanCounters *counters)
{
	IndexScanDesc descriptor;
	Relation index = node_index(node, &descriptor);
	StrideScan *scan = attached_scan_of(descriptor);

	*counters = (ScanCounters){0};
	if (scan != NULL)
		*counters = scan_counters(scan);
	else if (index != NULL)
		counters->last_fallback = stride_reason_not_to_attach(index);
	return index != NULL;
}

void
stride_scan_direct(IndexScanDesc descriptor, const ScanCourse *course)
{
	StrideScan *scan = attached_scan_of(descriptor);

	Assert(course->group_columns <=
		   IndexRelationGetNumberOfKeyAttributes(descriptor->indexRelation));
	if (scan == NULL)
	{
		if (course->meter != NULL)
			meter_stop(course->meter, "scan left to stock code");
		return;
	}
	Assert(scan->engine == ENGINE_UNDECIDED && !scan->opened);
	scan->course = course;
	scan->reader.merged_columns = course->nmerge_keys > 0 ? course->group_columns : 0;
	scan->reader.counts_rows = course->counts_rows;
	scan->reader.meter = course->meter;
}

static inline StrideScan *
running_scan_of(IndexScanDesc descriptor)
{
	StrideScan *scan = attached_scan_of(descriptor);

	return scan != NULL && scan->engine == ENGINE_STRIDE ? scan : NULL;
}

/* NULL unless the scan can leave groups. */
static inline IndexTuple
current_tuple(const StrideScan *scan)
{
	return scan != NULL && scan->reader.group_columns > 0
			   ? batch_tuple(&scan->reader.batch, scan->reader.batch.current)
			   : NULL;
}

int
stride_scan_leave_group(IndexScanDesc descriptor, int ncolumns)
{
	StrideScan *scan = running_scan_of(descriptor);

	return scan != NULL ? stride_reader_leave_group(&scan->reader, ncolumns) : 0;
}

int
stride_scan_columns_repeated(IndexScanDesc descriptor, int ncolumns)
{
	StrideScan *scan = running_scan_of(descriptor);
	IndexTuple tuple = current_tuple(scan);
	int repeated = 0;

	if (tuple == NULL)
		return 0;
	if (scan->noted == NULL)
		scan->noted = MemoryContextAlloc(scan->context, INDEX_SIZE_MASK);
	else
		repeated = stride_columns_in_common(&scan->btree.layout, ncolumns, scan->noted, tuple);
	memcpy(scan->noted, tuple, IndexTupleSize(tuple));
	return repeated;
}

bool
stride_scan_column_is_null(IndexScanDesc descriptor, int column)
{
	IndexTuple tuple = current_tuple(running_scan_of(descriptor));

	return tuple != NULL && attribute_is_null(tuple, column);
}

bool
stride_scan_is_all_visible(IndexScanDesc descriptor)
{
	StrideScan *scan = running_scan_of(descriptor);

	if (scan == NULL)
		return false;
	return scan->merge != NULL
			   ? scan->merged_all_visible
			   : reader_item_is_all_visible(&scan->reader, scan->reader.batch.current);
}

Probes *
stride_scan_create_probes(IndexScanDesc descriptor, const ProbeShape *shape)
{
	StrideScan *scan = attached_scan_of(descriptor);

	if (scan == NULL || descriptor->xs_snapshot->snapshot_type != SNAPSHOT_MVCC ||
		(!scan->opened && stride_scan_open(scan) != FALLBACK_NONE))
		return NULL;
	Assert(scan->course == NULL && descriptor->parallel_scan == NULL);
	return stride_probes_create(&scan->reader, shape);
}

void
stride_scan_expect(IndexScanDesc descriptor, const Answer *answer)
{
	scan_of(descriptor)->answer = answer;
}

bool
stride_scan_has_own_rows(IndexScanDesc descriptor)
{
	StrideScan *scan = attached_scan_of(descriptor);

	return scan != NULL && scan->course == NULL &&
		   (scan->engine == ENGINE_STRIDE || scan->answer != NULL);
}

const KeyLayout *
stride_scan_layout(IndexScanDesc descriptor)
{
	return &scan_of(descriptor)->btree.layout;
}

int
stride_scan_take_alike(IndexScanDesc descriptor, int ncolumns, const Batch **batch)
{
	StrideScan *scan = running_scan_of(descriptor);
	int count;

	if (scan == NULL || scan->course != NULL)
		return 0;
	count = stride_reader_pass_alike(&scan->reader, ncolumns);
	scan->heap_prefetch.countdown -= count;
	scan->counters.counts[COUNTER_FUSED_ROWS] += count;
	if (count > 0)
		note_feature(FEATURE_FUSED_AGGREGATES);
	pgstat_count_index_tuples(descriptor->indexRelation, count);
	*batch = &scan->reader.batch;
	return count;
}
