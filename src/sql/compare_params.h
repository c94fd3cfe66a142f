/*
 * compare_params.h
 *		Gives a compared statement's parameters the values that the user wrote as text.
 */
#ifndef STRIDE_SQL_COMPARE_PARAMS_H
#define STRIDE_SQL_COMPARE_PARAMS_H

#include "nodes/params.h"
#include "utils/array.h"

typedef struct ParameterizedText
{
	const char *sql;
	int count;
	char **values; /* NULL for a null */
	Oid *types;	   /* InvalidOid where parse analysis is to find it */
} ParameterizedText;

/* "values" may be NULL. Raises an error unless there is one for each parameter. */
extern ParameterizedText stride_parameterize(const char *sql, ArrayType *values);

/* As a client's values are bound. NULL if there are none. */
extern ParamListInfo stride_bind_values(const ParameterizedText *statement, const Oid *types);

#endif
