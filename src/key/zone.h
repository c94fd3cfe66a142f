/*
 * zone.h
 *		Comparisons of local times with timestamptz, which can disagree with the index's order.
 *
 * Where the session's time zone skips an hour, the local times in that hour compare as if they came
 * after the next ones; where it skips a day, two dates equal one instant. A position in the index
 * then says nothing about passing the condition.
 */
#ifndef STRIDE_KEY_ZONE_H
#define STRIDE_KEY_ZONE_H

#include "utils/fmgroids.h"

#include "key/types.h"

static inline bool
comparator_crosses_zones(const KeyComparator *comparator)
{
	Oid function = comparator->function->fn_oid;

	return function == F_TIMESTAMP_CMP_TIMESTAMPTZ || function == F_TIMESTAMPTZ_CMP_TIMESTAMP ||
		   function == F_DATE_CMP_TIMESTAMPTZ || function == F_TIMESTAMPTZ_CMP_DATE;
}

/* Whether an argument of such a comparator is an instant that two local times stand for. */
extern bool stride_argument_is_disordered(const KeyComparator *comparator, Datum argument);

#endif
