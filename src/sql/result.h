/*
 * result.h
 *		What our SQL functions return, and warn of.
 */
#ifndef STRIDE_SQL_RESULT_H
#define STRIDE_SQL_RESULT_H

#include "fmgr.h"
#include "utils/builtins.h"

/* An SQL definition older than the library takes only the leading values. */
extern Datum stride_result_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls, int count);

/* Once in a session: calling any of our functions loads the library, but only for that session. */
extern void stride_warn_if_not_preloaded(void);

static inline Datum
text_or_null(const char *string, bool *isnull)
{
	*isnull = string == NULL;
	return string == NULL ? (Datum) 0 : CStringGetTextDatum(string);
}

#endif
