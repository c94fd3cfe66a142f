/*
 * collation.c
 *		Whether a collation is still the one that its indexes were built with.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/invalidation.h"
#include "compat/collation.h"
#include "key/collation.h"

typedef struct KnownCollation
{
	struct KnownCollation *next;
	Oid collation;
	CollationFault fault;
	uint64 examined_at; /* the value of "catalog_changes" */
} KnownCollation;

static KnownCollation *known_collations = NULL;
static uint64 catalog_changes = 1;

static void
count_catalog_change(Datum unused, int cache, uint32 hash)
{
	catalog_changes++;
}

static char *
text_field(int cache, HeapTuple tuple, AttrNumber field)
{
	bool is_null;
	Datum value = SysCacheGetAttr(cache, tuple, field, &is_null);

	return is_null ? NULL : TextDatumGetCString(value);
}

static CollationFault
compare_versions(const char *recorded, char provider, const char *locale)
{
	const char *actual;

	if (recorded == NULL)
		return COLLATION_SOUND;
	actual = get_collation_actual_version(provider, locale);
	return actual != NULL && strcmp(actual, recorded) == 0 ? COLLATION_SOUND : COLLATION_OUTDATED;
}

/* The connection could not have started without the database's locale. */
static CollationFault
examine_database(HeapTuple tuple)
{
	char provider = ((Form_pg_database) GETSTRUCT(tuple))->datlocprovider;

	return compare_versions(text_field(DATABASEOID, tuple, Anum_pg_database_datcollversion),
							provider,
							text_field(DATABASEOID, tuple,
									   provider == COLLPROVIDER_LIBC ? Anum_pg_database_datcollate
																	 : DATABASE_LOCALE_FIELD));
}

static CollationFault
examine_collation(HeapTuple tuple)
{
	char provider = ((Form_pg_collation) GETSTRUCT(tuple))->collprovider;
	bool is_libc = provider == COLLPROVIDER_LIBC;
	char *locale = text_field(COLLOID, tuple,
							  is_libc ? Anum_pg_collation_collcollate : COLLATION_LOCALE_FIELD);

	if (is_libc &&
		!(check_locale(LC_COLLATE, locale, NULL) &&
		  check_locale(LC_CTYPE, text_field(COLLOID, tuple, Anum_pg_collation_collctype), NULL)))
		return COLLATION_MISSING;
#ifndef USE_ICU
	if (provider == COLLPROVIDER_ICU)
		return COLLATION_MISSING;
#endif
	return compare_versions(text_field(COLLOID, tuple, Anum_pg_collation_collversion), provider,
							locale);
}

static CollationFault
examine(Oid collation)
{
	bool is_default = collation == DEFAULT_COLLATION_OID;
	HeapTuple tuple = is_default ? SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId))
								 : SearchSysCache1(COLLOID, ObjectIdGetDatum(collation));
	CollationFault fault;

	if (!HeapTupleIsValid(tuple))
		return COLLATION_MISSING;
	fault = is_default ? examine_database(tuple) : examine_collation(tuple);
	ReleaseSysCache(tuple);
	return fault;
}

static KnownCollation *
find_known(Oid collation)
{
	KnownCollation *known;

	for (known = known_collations; known != NULL; known = known->next)
	{
		if (known->collation == collation)
			return known;
	}

	known = MemoryContextAlloc(TopMemoryContext, sizeof(KnownCollation));
	if (known_collations == NULL)
	{
		stride_watch_catalog(COLLOID, count_catalog_change);
		stride_watch_catalog(DATABASEOID, count_catalog_change);
	}
	*known = (KnownCollation){.next = known_collations, .collation = collation};
	return known_collations = known;
}

pg_noinline CollationFault
stride_collation_fault(Oid collation)
{
	KnownCollation *known;

	if (!OidIsValid(collation) || collation == C_COLLATION_OID)
		return COLLATION_SOUND;

	known = find_known(collation);
	if (known->examined_at != catalog_changes)
	{
		uint64 before = catalog_changes;

		known->fault = examine(collation);
		known->examined_at = before;
	}
	return known->fault;
}
