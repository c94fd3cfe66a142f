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
 * Makes a receiver that adds the rows of "query" to a zeroed fingerprint. To see the hidden sort
 * columns it adds them to the query's output, so call it before planning. Without them, order
 * counts only up to the first.
 */
extern DestReceiver *stride_fingerprint_receiver(Query *query, bool sees_hidden,
												 ResultFingerprint *fingerprint);

#endif
