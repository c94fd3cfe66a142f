/*
 * c.h
 *		Differences between majors in what postgres.h provides.
 */
#ifndef STRIDE_COMPAT_C_H
#define STRIDE_COMPAT_C_H

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#if PG_VERSION_NUM >= 180000
#define STRIDE_NORETURN pg_noreturn
#else
#define STRIDE_NORETURN pg_attribute_noreturn()
#endif

#endif
