/*
 * test_functions.c
 *		Functions for the tests, in test builds only. A superuser must declare them.
 */
#include "postgres.h"

#ifdef STRIDE_TEST_BUILD

#include "compat/version.h"

#include "common/pg_prng.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/vector.h"
#include "cache/arena.h"

STRIDE_SQL_FUNCTION(pg_stride_test_scramble_cache);
STRIDE_SQL_FUNCTION(pg_stride_test_changed_lines);
STRIDE_SQL_FUNCTION(pg_stride_test_vectors);

/* (seed int, fraction float8): overwrites that fraction of the cache's bytes at random. */
Datum
pg_stride_test_scramble_cache(PG_FUNCTION_ARGS)
{
	double fraction = PG_GETARG_FLOAT8(1);
	pg_prng_state random;
	char *end;

	if (!stride_arena_open())
		PG_RETURN_VOID();

	/* The directory of roots and the recent buffers lie just before the lines. */
	pg_prng_seed(&random, PG_GETARG_INT32(0));
	end = stride_arena.lines + (Size) stride_arena.nlines * CACHE_LINE;
	for (char *byte = (char *) stride_arena.directory; byte < end; byte++)
	{
		CHECK_FOR_INTERRUPTS();
		if (pg_prng_double(&random) < fraction)
			*byte = (char) pg_prng_uint32(&random);
	}
	PG_RETURN_VOID();
}

/* How many of the cache's lines, its clock's included, have changed since the last call. */
Datum
pg_stride_test_changed_lines(PG_FUNCTION_ARGS)
{
	static char *copy = NULL;
	const char *start;
	Size size;
	int changed = 0;

	if (!stride_arena_open())
		PG_RETURN_NULL();
	start = (const char *) stride_arena.control;
	size = (stride_arena.lines - start) + (Size) stride_arena.nlines * CACHE_LINE;
	if (copy == NULL)
		copy = MemoryContextAllocZero(TopMemoryContext, size);

	for (Size offset = 0; offset < size; offset += CACHE_LINE)
		changed += memcmp(copy + offset, start + offset, CACHE_LINE) != 0;
	memcpy(copy, start, size);
	PG_RETURN_INT32(changed);
}

/* Often one of a few small or extreme values, so that ties and both ends occur. */
static int32
interesting_int32(pg_prng_state *random)
{
	static const int32 edges[] = {PG_INT32_MIN, PG_INT16_MIN, -1, 0, 1, PG_INT16_MAX, PG_INT32_MAX};

	if (pg_prng_bool(random))
		return pg_prng_int32(random);
	return edges[pg_prng_uint64_range(random, 0, lengthof(edges) - 1)];
}

/* (seed int, rounds int): on how many random arrays the vector and portable searches agree. */
Datum
pg_stride_test_vectors(PG_FUNCTION_ARGS)
{
	int16 shorts[64 * INT16_LANES];
	int32 ints[lengthof(shorts)];
	pg_prng_state random;
	int agreed = 0;

	pg_prng_seed(&random, PG_GETARG_INT32(0));
	for (int round = 0; round < PG_GETARG_INT32(1); round++)
	{
		int length = INT16_LANES * (int) pg_prng_uint64_range(&random, 0, 64);
		int32 value = interesting_int32(&random);

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < length; i++)
		{
			ints[i] = interesting_int32(&random);
			shorts[i] = (int16) ints[i];
		}
		agreed += count_less_int32(ints, length, value) ==
					  count_less_int32_portable(ints, length, value) &&
				  count_less_int16(shorts, length, (int16) value) ==
					  count_less_int16_portable(shorts, length, (int16) value);
	}
	PG_RETURN_INT32(agreed);
}

#endif
