/*
 * foreign_key.c
 *		Which foreign keys a probe of the parent's index can check, and with what keys.
 *
 * Stock runs SELECT 1 FROM ONLY parent WHERE column = $1 ... FOR KEY SHARE. A probe may stand for
 * that only where the planner could have made those conditions the index's keys as they are, and
 * the query would have raised no error of its own. Row security never applies to it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/parsenodes.h"
#include "parser/parse_coerce.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/invalidation.h"
#include "base/settings.h"
#include "compat/privileges.h"
#include "writes/foreign_key.h"

#define DROPPED "not a foreign key, or its index has just been replaced"

typedef struct KnownKey
{
	Oid constraint;
	const char *obstacle;
	ForeignKey key;
} KnownKey;

/* All are forgotten at any change to a constraint, a cast or an operator family. */
static HTAB *known_keys = NULL;
static bool catalogs_have_changed = false;

static bool (*is_audited)(void);

static void
note_catalog_change(Datum unused, int cache, uint32 hash)
{
	catalogs_have_changed = true;
}

void
stride_init_foreign_keys(bool (*others_check_permissions)(void))
{
	is_audited = others_check_permissions;
	stride_watch_catalog(CONSTROID, note_catalog_change);
	stride_watch_catalog(CASTSOURCETARGET, note_catalog_change);
	stride_watch_catalog(AMOPOPID, note_catalog_change);
}

const char *
stride_why_no_probes(void)
{
	if (!stride_enabled)
		return stride_why_disabled();
	if (!stride_enable_foreign_key_probe)
		return "pg_stride.enable_foreign_key_probe is off";
	return is_audited() ? "another extension audits or restricts each query's access" : NULL;
}

static bool
read_class(Oid relation, FormData_pg_class *copy)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));

	if (!HeapTupleIsValid(tuple))
		return false;
	memcpy(copy, GETSTRUCT(tuple), CLASS_TUPLE_SIZE);
	ReleaseSysCache(tuple);
	return true;
}

static bool
read_column(Oid relation, AttrNumber column, Oid *type, Oid *collation)
{
	HeapTuple tuple = SearchSysCache2(ATTNUM, ObjectIdGetDatum(relation), Int16GetDatum(column));

	if (!HeapTupleIsValid(tuple))
		return false;
	*type = ((Form_pg_attribute) GETSTRUCT(tuple))->atttypid;
	*collation = ((Form_pg_attribute) GETSTRUCT(tuple))->attcollation;
	ReleaseSysCache(tuple);
	return OidIsValid(*type);
}

static Oid
index_option(HeapTuple index, AttrNumber field, int column)
{
	bool isnull;

	return ((oidvector *) DatumGetPointer(SysCacheGetAttr(INDEXRELID, index, field, &isnull)))
		->values[column];
}

/* The query's parameter has its type's collation, which gives way only if it is the default. */
static bool
compares_in_collation(Oid collation, Oid parent_collation, Oid child_type)
{
	Oid own = get_typcollation(child_type);

	return parent_collation == collation &&
		   (own == collation || own == DEFAULT_COLLATION_OID || !OidIsValid(own));
}

static const char *
describe_column(ForeignKey *key, HeapTuple index, int n, Oid operator_oid)
{
	ForeignKeyColumn *column = &key->columns[n];
	Oid class = index_option(index, Anum_pg_index_indclass, n);
	Oid child_type, child_collation, parent_type, parent_collation, indexed_type;

	if (!read_column(key->child, column->child_column, &child_type, &child_collation) ||
		!read_column(key->parent, ((Form_pg_index) GETSTRUCT(index))->indkey.values[n],
					 &parent_type, &parent_collation))
		return DROPPED;

	op_input_types(operator_oid, &indexed_type, &column->argument_type);
	if (get_op_opfamily_strategy(operator_oid, get_opclass_family(class)) !=
			BTEqualStrategyNumber ||
		indexed_type != get_opclass_input_type(class) ||
		!IsBinaryCoercible(parent_type, indexed_type) ||
		!IsBinaryCoercible(child_type, column->argument_type))
		return "a column must be cast to be compared";

	column->collation = index_option(index, Anum_pg_index_indcollation, n);
	if (!compares_in_collation(column->collation, parent_collation, child_type))
		return "a column is compared in another collation than the index's";

	column->operator_oid = operator_oid;
	column->equality = get_opcode(operator_oid);
	key->is_immutable &= func_volatile(column->equality) == PROVOLATILE_IMMUTABLE;
	column->cast_types[0] = parent_type != indexed_type ? indexed_type : InvalidOid;
	column->cast_types[1] =
		child_type != column->argument_type ? column->argument_type : InvalidOid;
	return NULL;
}

/* The constraint may list the index's columns in any order. */
static const char *
describe_columns(ForeignKey *key, HeapTuple constraint, HeapTuple index)
{
	Form_pg_index form = (Form_pg_index) GETSTRUCT(index);
	AttrNumber child_columns[INDEX_MAX_KEYS];
	AttrNumber parent_columns[INDEX_MAX_KEYS];
	Oid operators[INDEX_MAX_KEYS];
	const char *obstacle = NULL;

	DeconstructFkConstraintRow(constraint, &key->ncolumns, child_columns, parent_columns, operators,
							   NULL, NULL, NULL, NULL);
	key->is_immutable = true;
	key->null_is_enough =
		key->ncolumns == 1 ||
		((Form_pg_constraint) GETSTRUCT(constraint))->confmatchtype == FKCONSTR_MATCH_SIMPLE;
	if (form->indrelid != key->parent || form->indnkeyatts != key->ncolumns)
		return DROPPED;
	for (int n = 0; n < key->ncolumns && obstacle == NULL; n++)
	{
		int listed = 0;

		while (listed < key->ncolumns && parent_columns[listed] != form->indkey.values[n])
			listed++;
		if (listed == key->ncolumns)
			return DROPPED;
		key->columns[n].child_column = child_columns[listed];
		obstacle = describe_column(key, index, n, operators[listed]);
	}
	return obstacle;
}

/* A key to a partitioned table has a further constraint for each partition, with no check. */
static bool
stands_for_partition(Form_pg_constraint form)
{
	return OidIsValid(form->conparentid) &&
		   GetSysCacheOid1(CONSTROID, Anum_pg_constraint_confrelid,
						   ObjectIdGetDatum(form->conparentid)) != form->confrelid;
}

static const char *
describe_constraint(ForeignKey *key, HeapTuple constraint)
{
	Form_pg_constraint form = (Form_pg_constraint) GETSTRUCT(constraint);
	FormData_pg_class parent, index;
	const char *obstacle;
	HeapTuple index_tuple;

	key->child = form->conrelid;
	key->parent = form->confrelid;
	key->index = form->conindid;
	if (form->contype != CONSTRAINT_FOREIGN || !read_class(key->parent, &parent) ||
		!read_class(key->index, &index))
		return DROPPED;

	if (parent.relkind != RELKIND_RELATION || stands_for_partition(form))
		return "the referenced table is partitioned";
	if (index.relam != BTREE_AM_OID)
		return "the key has a PERIOD, or its index is not a B-tree";

	index_tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(key->index));
	if (!HeapTupleIsValid(index_tuple))
		return DROPPED;
	obstacle = describe_columns(key, constraint, index_tuple);
	ReleaseSysCache(index_tuple);
	return obstacle;
}

/* Anyone may ask about any OID, so what is no constraint is not remembered. */
static pg_noinline const KnownKey *
learn_key(Oid constraint)
{
	static const KnownKey no_key = {.obstacle = DROPPED};
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	KnownKey learnt = {.constraint = constraint};
	KnownKey *known;

	if (!HeapTupleIsValid(tuple))
		return &no_key;
	learnt.obstacle = describe_constraint(&learnt.key, tuple);
	ReleaseSysCache(tuple);
	known = hash_search(known_keys, &constraint, HASH_ENTER, NULL);
	*known = learnt;
	return known;
}

static pg_noinline void
forget_keys(void)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(KnownKey)};

	hash_destroy(known_keys);
	known_keys = NULL;
	known_keys = hash_create("pg_stride foreign keys", 1, &control, HASH_ELEM | HASH_BLOBS);
	catalogs_have_changed = false;
}

const char *
stride_describe_foreign_key(Oid constraint, ForeignKey *key)
{
	const KnownKey *known;

	if (unlikely(known_keys == NULL || catalogs_have_changed))
		forget_keys();
	known = hash_search(known_keys, &constraint, HASH_FIND, NULL);
	if (unlikely(known == NULL))
		known = learn_key(constraint);
	if (key != NULL && known->obstacle == NULL)
		memcpy(key, &known->key,
			   offsetof(ForeignKey, columns) + known->key.ncolumns * sizeof(ForeignKeyColumn));
	return known->obstacle;
}

/* An object can move to another schema, so that is looked up each time. */
static bool
may_name(Oid role, int cache, AttrNumber schema_field, Oid object)
{
	Oid schema = GetSysCacheOid1(cache, schema_field, ObjectIdGetDatum(object));

	return OidIsValid(schema) && may_use_schema(role, schema);
}

static bool
may_compare(Oid role, const ForeignKeyColumn *column)
{
	for (int side = 0; side < (int) lengthof(column->cast_types); side++)
	{
		if (OidIsValid(column->cast_types[side]) &&
			!may_name(role, TYPEOID, Anum_pg_type_typnamespace, column->cast_types[side]))
			return false;
	}
	return may_name(role, OPEROID, Anum_pg_operator_oprnamespace, column->operator_oid) &&
		   may_execute(role, column->equality);
}

const char *
stride_why_owner_may_not_probe(const ForeignKey *key)
{
	FormData_pg_class parent;
	bool is_dropped = false;
	bool may;

	if (!read_class(key->parent, &parent))
		return DROPPED;
	if (parent.relam != HEAP_TABLE_AM_OID)
		return "the referenced table is not a heap";

	may = pg_class_aclcheck_ext(key->parent, parent.relowner, ACL_SELECT, &is_dropped) ==
			  ACLCHECK_OK &&
		  pg_class_aclcheck_ext(key->parent, parent.relowner, ACL_SELECT_FOR_UPDATE, &is_dropped) ==
			  ACLCHECK_OK &&
		  may_use_schema(parent.relowner, parent.relnamespace);
	for (int n = 0; may && n < key->ncolumns; n++)
		may = may_compare(parent.relowner, &key->columns[n]);
	return may ? NULL : "the referenced table's owner lacks a privilege on it or on its operator";
}
