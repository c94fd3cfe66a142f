/*
 * builder.h
 *		Folds the scan keys on one column into its edges, its array and its row tests.
 */
#ifndef STRIDE_BOUNDS_BUILDER_H
#define STRIDE_BOUNDS_BUILDER_H

#include "utils/memutils.h"

#include "bounds/bounds.h"
#include "key/zone.h"

/* The work on one column's keys. */
typedef struct Builder
{
	Bounds *bounds;
	int column;
	Fallback fallback; /* once set, the bounds are worthless */
} Builder;

#define builder_column(builder) (&(builder)->bounds->layout->columns[(builder)->column])
#define builder_bounds(builder) (&(builder)->bounds->columns[(builder)->column])

/* The comparator for a key's argument, or NULL with the reason in "fallback". */
extern const KeyComparator *stride_builder_comparator(Builder *builder, const ScanKeyData *key);

/* "comparator" remembers the key's comparator from one rescan to the next. */
extern void stride_builder_add_key(Builder *builder, const ScanKeyData *key,
								   const KeyComparator **comparator);

/* Reconciles an equality or an array with the rest of the column's "nkeys" keys. */
extern void stride_builder_finish(Builder *builder, int nkeys);

static inline MemoryContext
enter_rescan_context(Bounds *bounds)
{
	if (bounds->rescan_context == NULL)
		bounds->rescan_context =
			AllocSetContextCreate(bounds->scan_context, "pg_stride keys", ALLOCSET_SMALL_SIZES);
	return MemoryContextSwitchTo(bounds->rescan_context);
}

static inline void
check_time_zone(Builder *builder, const KeyComparator *comparator, Datum argument)
{
	if (comparator->argument_kind == KEY_OPAQUE && comparator_crosses_zones(comparator) &&
		stride_argument_is_disordered(comparator, argument))
		builder->fallback = FALLBACK_TIME_ZONE;
}

/* Detoasts once, here, rather than at each comparison under a page lock. */
static inline void
set_argument(Builder *builder, KeyValue *value, const KeyComparator *comparator, Datum argument)
{
	check_time_zone(builder, comparator, argument);
	if (kind_is_varlena(comparator->argument_kind) && !varlena_is_plain(DatumGetPointer(argument)))
	{
		MemoryContext caller = enter_rescan_context(builder->bounds);

		argument = PointerGetDatum(PG_DETOAST_DATUM_PACKED(argument));
		MemoryContextSwitchTo(caller);
	}
	value_set_datum(value, comparator, argument);
}

#endif
