/*
 * course.h
 *		How a plan node wants the index scan beneath it to go.
 */
#ifndef STRIDE_AM_COURSE_H
#define STRIDE_AM_COURSE_H

#include "scan/merge.h"

typedef struct ScanCourse
{
	/* A group is equal in so many leading columns. 0 if the node neither leaves nor merges any. */
	int group_columns;
	int rows_per_group; /* that the node is likely to want; any positive number is safe */

	/* If there are any, the entries come in this order. That takes a meter. */
	const MergeKey *merge_keys;
	int nmerge_keys;

	/* An array key besides the scan's own, or NULL. Only our engine applies it. */
	const ScanKeyData *values;

	bool counts_rows; /* the node will ask whether entries are all-visible */
	Meter *meter;
} ScanCourse;

#endif
