/*
 * labels.c
 *		Numbers that sort as an enum's labels do.
 *
 * The upper half is the OID of the last even label up to this one, and the lower half counts the
 * odd labels since.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "utils/catcache.h"
#include "utils/syscache.h"

#include "base/invalidation.h"
#include "key/labels.h"

/* Only labels that were added out of order come here. Chosen to fit in 4 kB. */
#define KNOWN_LABELS 256

typedef struct KnownLabel
{
	Oid label;
	uint64 order;
} KnownLabel;

/* Direct-mapped. */
static KnownLabel known_labels[KNOWN_LABELS];

static void
forget_labels(Datum unused, int cache, uint32 hash)
{
	memset(known_labels, 0, sizeof(known_labels));
}

static inline Form_pg_enum
member(CatCList *labels, int n)
{
	return (Form_pg_enum) GETSTRUCT(&labels->members[n]->tuple);
}

static uint64
order_among(CatCList *labels, float4 sort_order)
{
	FormData_pg_enum even = {.oid = InvalidOid};
	uint32 since = 0;

	for (int i = 0; i < labels->n_members; i++)
	{
		Form_pg_enum other = member(labels, i);

		if (label_sorts_by_oid(other->oid) && other->enumsortorder < sort_order &&
			other->oid > even.oid)
			even = *other;
	}
	for (int i = 0; i < labels->n_members; i++)
		since += member(labels, i)->enumsortorder <= sort_order &&
				 (!OidIsValid(even.oid) || member(labels, i)->enumsortorder > even.enumsortorder);
	return (uint64) even.oid << 32 | since;
}

static uint64
look_up_order(Oid label)
{
	static bool is_registered = false;
	HeapTuple tuple = SearchSysCache1(ENUMOID, ObjectIdGetDatum(label));
	Form_pg_enum entry;
	CatCList *labels;
	uint64 order;

	if (!is_registered)
		stride_watch_catalog(ENUMOID, forget_labels);
	is_registered = true;

	/* A dead entry may hold a label whose creation was rolled back. */
	if (!HeapTupleIsValid(tuple))
		return 0;
	entry = (Form_pg_enum) GETSTRUCT(tuple);
	labels = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(entry->enumtypid));
	order = order_among(labels, entry->enumsortorder);
	ReleaseSysCacheList(labels);
	ReleaseSysCache(tuple);
	return order;
}

pg_noinline uint64
stride_label_order(Oid label)
{
	KnownLabel *known = &known_labels[label / 2 % KNOWN_LABELS];

	if (label_sorts_by_oid(label))
		return (uint64) label << 32;
	if (known->label != label)
	{
		uint64 order = look_up_order(label);

		*known = (KnownLabel){label, order};
	}
	return known->order;
}
