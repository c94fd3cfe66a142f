/*
 * compare_rows.h
 *		Reduces a query's result to a fingerprint of constant size.
 */
#ifndef STRIDE_SQL_COMPARE_ROWS_H
#define STRIDE_SQL_COMPARE_ROWS_H

#include "nodes/parsenodes.h"
#include "tcop/dest.h"

/* Equal for two results that hold the same rows in the same order, as far as ORDER BY fixes it. */
typedef struct ResultFingerprint
{
	int64 rows; /* returned or changed; the receiver leaves it to the caller */
	uint64 hash;
} ResultFingerprint;

/*
 * Makes a receiver that adds the rows of "query" to a zeroed fingerprint. If it may alter the
 * query, which must then be yet to be planned, it adds the hidden sort columns to its output.
 * Otherwise order counts only up to the first of those.
 */
extern DestReceiver *stride_fingerprint_receiver(Query *query, bool may_alter,
												 ResultFingerprint *fingerprint);

#endif
