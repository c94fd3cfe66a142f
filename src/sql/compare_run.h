/*
 * compare_run.h
 *		Runs a compared statement once, with pg_stride on or off, and leaves no trace of it.
 */
#ifndef STRIDE_SQL_COMPARE_RUN_H
#define STRIDE_SQL_COMPARE_RUN_H

#include "utils/plancache.h"

#include "base/features.h"
#include "sql/compare_params.h"
#include "sql/compare_rows.h"

/* A statement that is ready to be planned. Rules may have made several queries of it. */
typedef struct Analysis
{
	List *queries;
	Oid *types;
} Analysis;

typedef struct Contender
{
	ParameterizedText text;
	bool is_stock;
	bool is_prepared;
	bool may_write;

	/* From its first run on, if it is prepared. The caller drops the source. */
	CachedPlanSource *source;
	Analysis analysis;
} Contender;

typedef struct Run
{
	double milliseconds; /* of planning and execution */
	ResultFingerprint result;
	Features features;
	bool replanned; /* a function that it called may have had to, for the change of contenders */
} Run;

extern Run stride_run_and_roll_back(Contender *contender);

/* An error context callback, whose argument is the statement's text. */
extern void stride_locate_error_in_query(void *sql);

#endif
