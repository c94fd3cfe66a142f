/*
 * key_tests.h
 *		What a scan's conditions and order say about one partition key.
 */
#ifndef STRIDE_PARTITION_KEY_TESTS_H
#define STRIDE_PARTITION_KEY_TESTS_H

#include "access/sdir.h"
#include "access/stratnum.h"
#include "fmgr.h"
#include "nodes/primnodes.h"
#include "partitioning/partdesc.h"
#include "utils/relcache.h"

/* What is asked of a partitioned table. Columns are its own, even where a lower level is pruned. */
typedef struct KeyConditions
{
	int varno;
	List *quals;
	int first_late_id; /* if not 0, external Params from this one on are VALUE_LATE */

	/* Only for a scan in order. */
	List *sorts; /* SortGroupClauses; tleSortGroupRef counts targets from 1 */
	List *targets;
	List *applied; /* those of "quals" that rows have passed when they are put in order */
} KeyConditions;

/* When a test can be decided, earliest first. Each is a bit, for sets of them. */
typedef enum ValueKind
{
	VALUE_CONSTANT = 1,	 /* for good */
	VALUE_STABLE = 2,	 /* at any time, but only for one execution */
	VALUE_PARAMETER = 4, /* given the statement's parameters */
	VALUE_LATE = 8		 /* as each scan starts: it depends on a sub-select or a join */
} ValueKind;

typedef enum KeyTestKind
{
	KEY_LESS = BTLessStrategyNumber,
	KEY_LESS_EQUAL = BTLessEqualStrategyNumber,
	KEY_EQUAL = BTEqualStrategyNumber,
	KEY_GREATER_EQUAL = BTGreaterEqualStrategyNumber,
	KEY_GREATER = BTGreaterStrategyNumber,
	KEY_NOT_EQUAL,
	KEY_IS_NULL,
	KEY_IS_NOT_NULL
} KeyTestKind;

/* One condition on one column of the key. Only KEY_IS_NULL passes a null key. */
typedef struct KeyTest
{
	KeyTestKind kind;
	int column;
	Expr *value; /* null for the two tests of nullness */
	ValueKind value_kind;
	bool is_array;	  /* = ANY, or <> ALL */
	FmgrInfo support; /* compares a bound with the value, or hashes the value */
	Oid collation;
} KeyTest;

/* A row passes every test, and one alternative of every choice. */
typedef struct Conjunction
{
	List *tests;
	List *choices; /* lists of Conjunctions, each of which repeats the tests above */
} Conjunction;

/* Depends on the key but not on the bounds, so tables that are partitioned alike share one. */
typedef struct KeyTests
{
	char strategy;
	int ncolumns;
	List *columns; /* the key's expressions, in the conditions' terms */
	Oid families[PARTITION_MAX_KEYS];
	Oid types[PARTITION_MAX_KEYS];
	Oid collations[PARTITION_MAX_KEYS];

	Conjunction *top;
	int value_kinds;
	Bitmapset *range_params; /* Params that are the whole value of an inequality */
	ScanDirection direction; /* the order of bounds that gives the scan's, or no movement */
} KeyTests;

/* The tests of all levels of one table, for conditions that last. Starts with no tests. */
typedef struct KeyTestCache
{
	KeyConditions conditions;
	MemoryContext context;
	KeyTests *top;
	List *lower;
} KeyTestCache;

static inline bool
key_test_is_lower_limit(const KeyTest *test)
{
	return test->kind == KEY_GREATER || test->kind == KEY_GREATER_EQUAL;
}

static inline bool
key_test_is_upper_limit(const KeyTest *test)
{
	return test->kind == KEY_LESS || test->kind == KEY_LESS_EQUAL;
}

extern int stride_param_kinds(Node *expression, int first_late_id);
extern bool stride_is_range_operator(Oid comparison);
extern KeyTests *stride_find_key_tests(const KeyConditions *conditions, Relation table,
									   Relation top);
extern KeyTests *stride_cached_key_tests(KeyTestCache *cache, Relation table, Relation top);
extern bool stride_bounds_give_order(const KeyTests *tests, PartitionDesc partitions);

#endif
