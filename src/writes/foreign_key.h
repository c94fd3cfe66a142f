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
	Oid operator_oid;
	Oid equality;	   /* its function */
	Oid cast_types[2]; /* its inputs, where stock's query has to name them; else InvalidOid */
} ForeignKeyColumn;

typedef struct ForeignKey
{
	Oid child;
	Oid parent;
	Oid index;
	bool null_is_enough; /* for the row to pass; MATCH FULL wants all columns NULL */
	bool is_immutable;	 /* no setting, such as the time zone, can change which keys are equal */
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
