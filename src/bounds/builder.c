/*
 * builder.c
 *		Folds the scan keys on one column into its edges, its array and its row tests.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "bounds/builder.h"

/* Finds the family's comparison of two types. A new FmgrInfo goes in the given context. */
static FmgrInfo *
find_comparison(Builder *builder, Oid left, Oid right, MemoryContext context)
{
	const KeyComparator *own = &builder_column(builder)->comparator;
	Relation index = builder->bounds->layout->index;
	FmgrInfo *function;
	Oid oid;

	if (left == own->argument_type && right == own->argument_type)
		return own->function;

	oid = get_opfamily_proc(index->rd_opfamily[builder->column], left, right, BTORDER_PROC);
	if (!OidIsValid(oid))
	{
		builder->fallback = FALLBACK_CROSS_TYPE;
		return NULL;
	}
	function = MemoryContextAlloc(context, sizeof(FmgrInfo));
	fmgr_info_cxt(oid, function, context);
	return function;
}

static bool
collation_matches(const KeyColumn *column, const ScanKeyData *key)
{
	return !OidIsValid(column->comparator.collation) ||
		   key->sk_collation == column->comparator.collation;
}

pg_noinline const KeyComparator *
stride_builder_comparator(Builder *builder, const ScanKeyData *key)
{
	const KeyComparator *own = &builder_column(builder)->comparator;
	MemoryContext context = builder->bounds->scan_context;
	KeyComparator *comparator;
	FmgrInfo *function;

	if (!collation_matches(builder_column(builder), key))
	{
		builder->fallback = FALLBACK_COLLATION;
		return NULL;
	}
	if (!OidIsValid(key->sk_subtype) || key->sk_subtype == own->argument_type)
		return own;

	function = find_comparison(builder, own->argument_type, key->sk_subtype, context);
	if (function == NULL)
		return NULL;
	comparator = MemoryContextAlloc(context, sizeof(KeyComparator));
	stride_comparator_init(comparator, function, own->collation, key->sk_subtype);
	return comparator;
}

/* The comparison of two of a column's arguments, looked up once for each pair of types. */
typedef struct ArgumentOrder
{
	Builder *builder;
	FmgrInfo *function;
} ArgumentOrder;

static int
compare_arguments(ArgumentOrder *order, const KeyValue *a, const KeyValue *b)
{
	Builder *builder = order->builder;
	const KeyColumn *column = builder_column(builder);
	MemoryContext caller;
	int32 result = 0;

	if (a->isnull || b->isnull)
		return (a->isnull - b->isnull) * column->null_sign;
	if (kind_is_ordinal(a->kind) && kind_is_ordinal(b->kind))
		return ((a->ordinal > b->ordinal) - (a->ordinal < b->ordinal)) * column->order_sign;

	caller = enter_rescan_context(builder->bounds);
	if (order->function == NULL && builder->fallback == FALLBACK_NONE)
		order->function = find_comparison(builder, a->comparator->argument_type,
										  b->comparator->argument_type, CurrentMemoryContext);
	if (order->function != NULL)
		result = DatumGetInt32(FunctionCall2Coll(order->function, column->comparator.collation,
												 stride_value_datum(a), stride_value_datum(b)));
	MemoryContextSwitchTo(caller);
	return ((result > 0) - (result < 0)) * column->order_sign;
}

/* Positive if "value" lies on the inner side of an edge, 0 if on it. */
static int
depth_inside(ArgumentOrder *order, const KeyValue *value, const Edge *edge, Side side)
{
	int result = compare_arguments(order, value, &edge->value);

	return side == SIDE_LOW ? result : -result;
}

static void
tighten(Builder *builder, Side side, const KeyValue *value, bool strict, const RowTest *row)
{
	ColumnBounds *bounds = builder_bounds(builder);
	Edge *edge = &bounds->edges[side];

	if (edge->set)
	{
		ArgumentOrder order = {builder, NULL};
		int depth = depth_inside(&order, value, edge, side);

		if (depth < 0 || (depth == 0 && (edge->strict || (!strict && row == NULL))))
			return;
	}
	*edge = (Edge){true, strict, row, *value};
	bounds->test = Max(bounds->test, TEST_RANGE);
}

static void
require_equal(Builder *builder, const KeyValue *value)
{
	tighten(builder, SIDE_LOW, value, false, NULL);
	tighten(builder, SIDE_HIGH, value, false, NULL);
	builder_bounds(builder)->test = Max(builder_bounds(builder)->test, TEST_EQUAL);
}

static void
exclude_null(Builder *builder)
{
	KeyValue null;

	value_set_null(&null);
	tighten(builder, builder_column(builder)->null_sign < 0 ? SIDE_LOW : SIDE_HIGH, &null, true,
			NULL);
}

/* Stock code, if it ran an earlier rescan, has commuted the strategies of DESC keys in place. */
static StrategyNumber
written_strategy(const ScanKeyData *key)
{
	return (key->sk_flags & SK_BT_DESC) ? BTCommuteStrategyNumber(key->sk_strategy)
										: key->sk_strategy;
}

static bool
is_strict(StrategyNumber strategy)
{
	return strategy == BTLessStrategyNumber || strategy == BTGreaterStrategyNumber;
}

static Side
side_bounded(const KeyColumn *column, StrategyNumber strategy)
{
	return (strategy > BTEqualStrategyNumber) == (column->order_sign > 0) ? SIDE_LOW : SIDE_HIGH;
}

static void
add_inequality(Builder *builder, StrategyNumber strategy, const KeyValue *value, const RowTest *row)
{
	tighten(builder, side_bounded(builder_column(builder), strategy), value,
			row == NULL && is_strict(strategy), row);
	exclude_null(builder);
}

static void
intersect_arrays(Builder *builder, KeyArray *kept, const KeyArray *other)
{
	ArgumentOrder order = {builder, NULL};
	int count = 0;

	for (int i = 0, j = 0; i < kept->count && j < other->count;)
	{
		KeyValue a, b;
		int result;

		CHECK_FOR_INTERRUPTS();
		array_element(kept, i, &a);
		array_element(other, j, &b);
		result = compare_arguments(&order, &a, &b);
		if (result == 0)
			kept->elements[count++] = kept->elements[i];
		if (result <= 0)
			i++;
		else
			j++;
	}
	kept->count = count;
}

static void
add_array(Builder *builder, const ScanKeyData *key, const KeyComparator *comparator)
{
	ColumnBounds *bounds = builder_bounds(builder);
	const KeyColumn *column = builder_column(builder);
	StrategyNumber strategy = written_strategy(key);
	MemoryContext caller = enter_rescan_context(builder->bounds);
	FmgrInfo *element_order = NULL;
	KeyArray *array = NULL;

	if (!kind_is_ordinal(comparator->argument_kind))
		element_order = find_comparison(builder, comparator->argument_type,
										comparator->argument_type, CurrentMemoryContext);
	if (builder->fallback == FALLBACK_NONE)
		array = stride_array_create(column, comparator, element_order, key->sk_argument);
	MemoryContextSwitchTo(caller);

	for (int i = 0; array != NULL && comparator_crosses_zones(comparator) && i < array->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		check_time_zone(builder, comparator, array->elements[i].datum);
	}

	if (array == NULL || array->count == 0)
		builder->bounds->empty = true;
	else if (strategy != BTEqualStrategyNumber)
	{
		KeyValue loosest;

		array_element(array, side_bounded(column, strategy) == SIDE_LOW ? 0 : array->count - 1,
					  &loosest);
		add_inequality(builder, strategy, &loosest, NULL);
	}
	else if (bounds->array != NULL)
		intersect_arrays(builder, bounds->array, array);
	else
	{
		bounds->array = array;
		bounds->test = TEST_ARRAY;
	}
}

static void
add_row(Builder *builder, const ScanKeyData *header)
{
	Bounds *bounds = builder->bounds;
	ScanKey keys = (ScanKey) DatumGetPointer(header->sk_argument);
	StrategyNumber strategy = written_strategy(&keys[0]);
	MemoryContext caller = enter_rescan_context(bounds);
	int nmembers = 1;
	RowTest *row;

	while (!(keys[nmembers - 1].sk_flags & SK_ROW_END))
		nmembers++;
	row = palloc0(offsetof(RowTest, members) + nmembers * sizeof(RowMember));
	MemoryContextSwitchTo(caller);
	row->wanted_sign = strategy > BTEqualStrategyNumber ? 1 : -1;
	row->strict = is_strict(strategy);
	row->nmembers = nmembers;

	for (int i = 0; i < nmembers; i++)
	{
		RowMember *member = &row->members[i];
		const KeyColumn *column = &bounds->layout->columns[keys[i].sk_attno - 1];

		if (!collation_matches(column, &keys[i]))
			builder->fallback = FALLBACK_COLLATION;

		/* A member's function is already the support function. */
		member->column = keys[i].sk_attno - 1;
		stride_comparator_init(&member->comparator, &keys[i].sk_func, keys[i].sk_collation,
							   OidIsValid(keys[i].sk_subtype) ? keys[i].sk_subtype
															  : column->comparator.argument_type);
		if (keys[i].sk_flags & SK_ISNULL)
			value_set_null(&member->value);
		else
			set_argument(builder, &member->value, &member->comparator, keys[i].sk_argument);

		if (row->nordered == i && !member->value.isnull && member->column == builder->column + i &&
			column->order_sign == builder_column(builder)->order_sign)
			row->nordered++;
	}

	row->next = bounds->rows;
	bounds->rows = row;
	if (row->nordered == 0)
		bounds->empty = true;
	else
		add_inequality(builder, strategy, &row->members[0].value, row);
}

void
stride_builder_add_key(Builder *builder, const ScanKeyData *key, const KeyComparator **comparator)
{
	KeyValue value;

	if (key->sk_flags & SK_SEARCHNOTNULL)
		exclude_null(builder);
	else if (key->sk_flags & SK_SEARCHNULL)
	{
		value_set_null(&value);
		require_equal(builder, &value);
	}
	else if (key->sk_flags & SK_ISNULL)
		builder->bounds->empty = true;
	else if (key->sk_flags & SK_ROW_HEADER)
		add_row(builder, key);
	else
	{
		if (*comparator == NULL)
			*comparator = stride_builder_comparator(builder, key);
		if (*comparator == NULL)
			return;

		if (key->sk_flags & SK_SEARCHARRAY)
		{
			add_array(builder, key, *comparator);
			return;
		}
		set_argument(builder, &value, *comparator, key->sk_argument);
		if (key->sk_strategy == BTEqualStrategyNumber)
			require_equal(builder, &value);
		else
			add_inequality(builder, written_strategy(key), &value, NULL);
	}
}

/* Drops the elements that lie outside an edge. */
static void
trim_array(Builder *builder, Side side)
{
	KeyArray *array = builder_bounds(builder)->array;
	const Edge *edge = &builder_bounds(builder)->edges[side];
	ArgumentOrder order = {builder, NULL};

	while (edge->set && array->count > 0)
	{
		KeyValue outermost;
		int depth;

		CHECK_FOR_INTERRUPTS();
		array_element(array, side == SIDE_LOW ? 0 : array->count - 1, &outermost);
		depth = depth_inside(&order, &outermost, edge, side);
		if (depth > 0 || (depth == 0 && !edge->strict))
			break;
		array->elements += side == SIDE_LOW;
		array->count--;
	}
}

void
stride_builder_finish(Builder *builder, int nkeys)
{
	ColumnBounds *bounds = builder_bounds(builder);
	Edge *low = &bounds->edges[SIDE_LOW];
	Edge *high = &bounds->edges[SIDE_HIGH];
	ArgumentOrder order = {builder, NULL};

	if (bounds->test == TEST_ARRAY)
	{
		trim_array(builder, SIDE_LOW);
		trim_array(builder, SIDE_HIGH);
		builder->bounds->empty |= bounds->array->count == 0;
	}
	else if (bounds->test == TEST_EQUAL && nkeys > 1)
		builder->bounds->empty |= low->strict || high->strict ||
								  compare_arguments(&order, &low->value, &high->value) != 0;
}
