/*
 * foreign_key.h
 *		Which foreign keys a probe of the parent's index can check, and with what keys.
 *
 * Each reason is in plain words, and NULL if there is none.
 */
#ifndef STRIDE_WRITES_FOREIGN_KEY_H
#define STRIDE_WRITES_FOREIGN_KEY_H

#include "access/attnum.h"

typedef struct ForeignKeyColumn
{
	AttrNumber child_column;
	Oid argument_type;
	Oid collation;
	Oid equality; /* the operator's function */
	Oid operator_schema;
	Oid type_schemas[2]; /* of the operator's inputs, where stock's query casts to them */
} ForeignKeyColumn;

typedef struct ForeignKey
{
	Oid child;
	Oid parent;
	Oid index;
	int ncolumns;
	ForeignKeyColumn columns[INDEX_MAX_KEYS]; /* in the index's order */
} ForeignKey;

/* The callback says whether another extension holds ExecutorCheckPerms_hook. */
extern void stride_init_foreign_keys(bool (*others_check_permissions)(void));

/* Why every check is left to stock code for now. */
extern const char *stride_why_no_probes(void);

/*
 * Fills in "key", unless that is NULL, or says why the constraint is stock's. Takes any OID, and
 * locks only catalogs.
 */
extern const char *stride_describe_foreign_key(Oid constraint, ForeignKey *key);

/* Stock checks with a query that runs as the parent's owner. This is why that query might fail. */
extern const char *stride_why_owner_may_not_probe(const ForeignKey *key);

#endif
