/*
 * key_tests.h
 *		What a request's conditions and order say about one partition key.
 */
#ifndef STRIDE_PARTITION_KEY_TESTS_H
#define STRIDE_PARTITION_KEY_TESTS_H

#include "access/sdir.h"
#include "access/stratnum.h"
#include "fmgr.h"
#include "partitioning/partdesc.h"
#include "utils/relcache.h"

#include "partition/request.h"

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
	Expr *value;	  /* null for the two tests of nullness */
	bool is_late;	  /* the value is unknown at executor start, and may change between scans */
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
	List *columns; /* the key's expressions, in the request's terms */
	Oid families[PARTITION_MAX_KEYS];
	Oid types[PARTITION_MAX_KEYS];
	Oid collations[PARTITION_MAX_KEYS];

	Conjunction *top;
	bool has_late_values;
	bool has_run_time_values;
	Bitmapset *range_params; /* Params in inequalities */
	ScanDirection direction; /* the order of bounds that gives the request's, or no movement */
} KeyTests;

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

extern List *stride_key_columns(Relation table, Relation top);
extern KeyTests *stride_find_key_tests(const ScanRequest *request, Relation table, List *columns);
extern bool stride_key_tests_fit(const KeyTests *tests, Relation table, List *columns);
extern bool stride_bounds_give_order(const KeyTests *tests, PartitionDesc partitions);

#endif
