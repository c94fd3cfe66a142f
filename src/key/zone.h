/*
 * zone.h
 *		Comparisons of timestamp with timestamptz, which do not always agree with the index's order.
 *
 * Where the session's time zone skips an hour, the local times in that hour compare as if they came
 * after the next ones. A position in the index then says nothing about passing the condition.
 */
#ifndef STRIDE_KEY_ZONE_H
#define STRIDE_KEY_ZONE_H

#include "utils/fmgroids.h"

#include "key/types.h"

static inline bool
comparator_crosses_zones(const KeyComparator *comparator)
{
	return comparator->function->fn_oid == F_TIMESTAMP_CMP_TIMESTAMPTZ ||
		   comparator->function->fn_oid == F_TIMESTAMPTZ_CMP_TIMESTAMP;
}

/* Whether an argument of such a comparator is an instant that two local times stand for. */
extern bool stride_argument_is_disordered(const KeyComparator *comparator, Datum argument);

#endif
