/*
 * index_views.c
 *		The functions that say which features apply to an index or a foreign key, and if not, why.
 */
#include "postgres.h"

#include "compat/version.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "utils/rel.h"

#include "am/eligibility.h"
#include "base/settings.h"
#include "bounds/preprocess.h"
#include "btree/descend.h"
#include "executor/kept/execution.h"
#include "sql/result.h"
#include "writes/foreign_key.h"

STRIDE_SQL_FUNCTION(pg_stride_index_features);
STRIDE_SQL_FUNCTION(pg_stride_index_orderings);
STRIDE_SQL_FUNCTION(pg_stride_index_insertion);
STRIDE_SQL_FUNCTION(pg_stride_why_not_probed);
STRIDE_SQL_FUNCTION(pg_stride_index_short_statements);

/* In the order of pg_stride_indexes' columns. */
typedef enum FeatureColumn
{
	COLUMN_ENGINE,
	COLUMN_INLINED_COMPARISON,
	COLUMN_KEY_CACHE,
	COLUMN_SKIP_SCAN,
	COLUMN_DISTINCT_SCAN,
	COLUMN_PREFETCH,
	NUM_COLUMNS
} FeatureColumn;

static const char *
column_name(const KeyLayout *layout, int column)
{
	return quote_identifier(
		NameStr(TupleDescAttr(RelationGetDescr(layout->index), column)->attname));
}

static const char *
why_not_inlined(const KeyLayout *layout)
{
	for (int i = 0; i < layout->ncolumns; i++)
	{
		const KeyComparator *comparator = &layout->columns[i].comparator;

		if (compares_by_function(comparator))
			return psprintf("column %s is compared by its %s", column_name(layout, i),
							comparator->collated || comparator->fault != COLLATION_SOUND
								? "collation"
								: "operator class's function");
	}
	return NULL;
}

/* Why the order of the first "ncolumns" columns is not trusted, or NULL. */
static const char *
describe_disorder(const KeyLayout *layout, int ncolumns)
{
	Fallback disorder = stride_known_disorder(layout, Min(ncolumns, layout->ncolumns));

	if (disorder == FALLBACK_NONE || disorder == FALLBACK_OUT_OF_ORDER)
		return stride_fallback_reason(disorder);
	return psprintf("column %s: %s", column_name(layout, layout->nsound),
					stride_fallback_reason(disorder));
}

static const char *
why_not_cached(const KeyLayout *layout)
{
	if (!stride_enable_key_cache)
		return "pg_stride.enable_key_cache is off";
	if (!stride_arena_open())
		return "pg_stride.cache_size leaves no memory for the key cache";
	if (stride_btree_is_cacheable(layout))
		return NULL;
	if (layout->nknown > 0)
		return "temporary indexes are not kept in the key cache";
	if (layout->nsound == 0)
		return describe_disorder(layout, 1);
	return psprintf("the key cache does not know the order of column %s", column_name(layout, 0));
}

static const char *
why_no_engine(Relation index)
{
	if (!stride_enabled)
		return stride_why_disabled();
	if (!index->rd_index->indisvalid)
		return "the index is not valid";
	if (RELATION_IS_OTHER_TEMP(index))
		return "the index belongs to another session";
	if (!RelationIsPermanent(index) && RecoveryInProgress())
		return "an unlogged index cannot be read on a standby";
	return stride_fallback_reason(stride_index_fallback(index));
}

/* Leaves NULL for each feature that applies. Two more places are for what stops only some scans. */
static void
find_obstacles(Relation index, const char **obstacles)
{
	KeyColumn columns[INDEX_MAX_KEYS];
	KeyLayout layout;

	obstacles[COLUMN_ENGINE] = why_no_engine(index);
	if (obstacles[COLUMN_ENGINE] != NULL)
		return;

	stride_layout_init(&layout, index, columns);
	obstacles[COLUMN_INLINED_COMPARISON] = why_not_inlined(&layout);
	obstacles[COLUMN_KEY_CACHE] = why_not_cached(&layout);
	if (layout.ncolumns == 1)
		obstacles[COLUMN_SKIP_SCAN] = "a single key column leaves none to skip";
	else if (!stride_enable_skip_scan)
		obstacles[COLUMN_SKIP_SCAN] = "pg_stride.enable_skip_scan is off";
	else
		obstacles[COLUMN_SKIP_SCAN] = describe_disorder(&layout, 2);
	obstacles[COLUMN_DISTINCT_SCAN] = stride_enable_distinct_scan
										  ? describe_disorder(&layout, 1)
										  : "pg_stride.enable_distinct_scan is off";
	obstacles[NUM_COLUMNS] = describe_disorder(&layout, layout.ncolumns);
	if (!stride_enable_ordered_scan)
		obstacles[NUM_COLUMNS + 1] = "pg_stride.enable_ordered_scan is off";
	if (!stride_enable_prefetch)
		obstacles[COLUMN_PREFETCH] = "pg_stride.enable_prefetch is off";
	else if (RelationUsesLocalBuffers(index))
		obstacles[COLUMN_PREFETCH] = "temporary indexes are not read ahead";
}

static const char *
join_distinct(const char **notes, int count)
{
	const char *joined = NULL;

	for (int i = 0; i < count; i++)
	{
		if (notes[i] != NULL && (joined == NULL || strstr(joined, notes[i]) == NULL))
			joined = joined == NULL ? notes[i] : psprintf("%s; %s", joined, notes[i]);
	}
	return joined;
}

/* NULL for anything but an index, and for one that has just been dropped. */
Datum
pg_stride_index_features(PG_FUNCTION_ARGS)
{
	Relation index = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
	const char *obstacles[NUM_COLUMNS + 2] = {NULL};
	Datum values[NUM_COLUMNS + 1];
	bool nulls[NUM_COLUMNS + 1] = {false};
	bool is_index = index != NULL && index->rd_rel->relkind == RELKIND_INDEX;

	stride_warn_if_not_preloaded();
	if (is_index)
		find_obstacles(index, obstacles);

	/* The view visits every index, so it must not keep their locks. */
	if (index != NULL)
		relation_close(index, AccessShareLock);
	if (!is_index)
		PG_RETURN_NULL();

	for (int i = 0; i < NUM_COLUMNS; i++)
		values[i] = BoolGetDatum(obstacles[COLUMN_ENGINE] == NULL && obstacles[i] == NULL);
	values[NUM_COLUMNS] =
		text_or_null(join_distinct(obstacles, lengthof(obstacles)), &nulls[NUM_COLUMNS]);
	return stride_result_row(fcinfo, values, nulls, lengthof(values));
}

/* The columns of pg_stride_indexes that version 1.1 added. */
Datum
pg_stride_index_orderings(PG_FUNCTION_ARGS)
{
	Relation index = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
	bool is_ordered = index != NULL && index->rd_rel->relkind == RELKIND_INDEX &&
					  stride_enable_ordered_scan && stride_enable_skip_scan &&
					  why_no_engine(index) == NULL;
	int ncolumns = is_ordered ? IndexRelationGetNumberOfKeyAttributes(index) : 0;
	Datum values[] = {
		BoolGetDatum(is_ordered),
		BoolGetDatum(ncolumns > 1 && stride_index_skipping(index, ncolumns) != SKIPPING_NONE)};
	bool nulls[lengthof(values)] = {false};

	if (index != NULL)
		relation_close(index, AccessShareLock);
	return stride_result_row(fcinfo, values, nulls, lengthof(values));
}

static const char *
why_no_insert(Relation index)
{
	const char *obstacle = why_no_engine(index);
	KeyColumn columns[INDEX_MAX_KEYS];
	KeyLayout layout;

	if (obstacle != NULL)
		return obstacle;
	if (!stride_enable_insert)
		return "pg_stride.enable_insert is off";
	stride_layout_init(&layout, index, columns);
	obstacle = why_not_cached(&layout);
	return obstacle != NULL ? obstacle : describe_disorder(&layout, layout.ncolumns);
}

/* Whether a feature applies to the index that is the function's argument, and if not, why. */
static Datum
verdict_on_index(FunctionCallInfo fcinfo, const char *(*why_not)(Relation))
{
	Relation index = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
	const char *obstacle = index != NULL && index->rd_rel->relkind == RELKIND_INDEX
							   ? why_not(index)
							   : stride_fallback_reason(FALLBACK_NOT_BTREE);
	Datum values[2] = {BoolGetDatum(obstacle == NULL)};
	bool nulls[lengthof(values)] = {false};

	if (index != NULL)
		relation_close(index, AccessShareLock);
	values[1] = text_or_null(obstacle, &nulls[1]);
	return stride_result_row(fcinfo, values, nulls, lengthof(values));
}

Datum
pg_stride_index_insertion(PG_FUNCTION_ARGS)
{
	return verdict_on_index(fcinfo, why_no_insert);
}

/* An index that our engine leaves to stock's at each scan is served all the same. */
static const char *
why_no_short_statements(Relation index)
{
	const char *obstacle = stride_why_no_short_statements();

	return obstacle != NULL ? obstacle : stride_fallback_reason(stride_reason_not_to_attach(index));
}

Datum
pg_stride_index_short_statements(PG_FUNCTION_ARGS)
{
	return verdict_on_index(fcinfo, why_no_short_statements);
}

Datum
pg_stride_why_not_probed(PG_FUNCTION_ARGS)
{
	const char *obstacle = stride_why_no_probes();
	ForeignKey key;

	if (obstacle == NULL)
		obstacle = stride_describe_foreign_key(PG_GETARG_OID(0), &key);
	if (obstacle == NULL)
		obstacle = stride_why_owner_may_not_probe(&key);
	return text_or_null(obstacle, &fcinfo->isnull);
}
