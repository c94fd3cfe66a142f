/*
 * known.c
 *		What this connection has learnt about a partition since it last changed.
 *
 * An entry goes when the partition's relcache entry is invalidated, which any catalog access can
 * bring about. So a pointer to one is good only until then, and whoever adds to an entry first
 * checks that its version is still the one from before the work began.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_index.h"
#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "port/pg_bitutils.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat/partition.h"
#include "partition/known.h"

/* A size class is the order of magnitude of the pages, then of the rows, then two flags. */
#define PAGES_SHIFT 16
#define ROWS_SHIFT 8
#define CLASS_UNVACUUMED 1
#define CLASS_MOSTLY_VISIBLE 2

/* Under 2 to this power of pages, every plan is quick. */
#define SMALL_PAGES_MAGNITUDE 2

typedef struct LayoutEntry
{
	const char *text;
	LeafLayout layout;
} LayoutEntry;

static MemoryContext known_context;
static HTAB *partitions;
static HTAB *layouts;
static uint64 last_id;

static uint32
hash_text(const void *key, Size size)
{
	const char *text = *(const char *const *) key;

	return hash_bytes((const unsigned char *) text, strlen(text));
}

static int
compare_texts(const void *left, const void *right, Size size)
{
	return strcmp(*(const char *const *) left, *(const char *const *) right);
}

static LeafLayout *
acquire_layout(const char *text)
{
	LayoutEntry *entry = hash_search(layouts, &text, HASH_FIND, NULL);

	if (entry == NULL)
	{
		text = MemoryContextStrdup(known_context, text);
		entry = hash_search(layouts, &text, HASH_ENTER, NULL);
		entry->layout = (LeafLayout){++last_id, 0, text};
	}
	entry->layout.users++;
	return &entry->layout;
}

static void
forget_partition(KnownPartition *known)
{
	if (known->layout != NULL && --known->layout->users == 0)
	{
		const char *text = known->layout->text;

		hash_search(layouts, &text, HASH_REMOVE, NULL);
		pfree(unconstify(char *, text));
	}
	list_free(known->indexes);
	hash_search(partitions, &known->oid, HASH_REMOVE, NULL);
}

static void
on_invalidation(Datum unused, Oid oid)
{
	HASH_SEQ_STATUS all;
	KnownPartition *known;

	if (OidIsValid(oid))
	{
		if ((known = hash_search(partitions, &oid, HASH_FIND, NULL)) != NULL)
			forget_partition(known);
		return;
	}
	hash_seq_init(&all, partitions);
	while ((known = hash_seq_search(&all)) != NULL)
		forget_partition(known);
}

static void
create_tables(void)
{
	HASHCTL by_text = {.keysize = sizeof(char *),
					   .entrysize = sizeof(LayoutEntry),
					   .hash = hash_text,
					   .match = compare_texts};
	HASHCTL by_oid = {.keysize = sizeof(Oid), .entrysize = sizeof(KnownPartition)};

	known_context =
		AllocSetContextCreate(CacheMemoryContext, "pg_stride partitions", ALLOCSET_SMALL_SIZES);
	by_text.hcxt = by_oid.hcxt = known_context;
	layouts = hash_create("pg_stride leaf layouts", 16, &by_text,
						  HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
	partitions = hash_create("pg_stride known partitions", 64, &by_oid,
							 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	CacheRegisterRelcacheCallback(on_invalidation, (Datum) 0);
}

KnownPartition *
stride_know_partition(Oid oid)
{
	KnownPartition *known;
	bool found;

	if (partitions == NULL)
		create_tables();
	known = hash_search(partitions, &oid, HASH_ENTER, &found);
	if (!found)
		*known = (KnownPartition){.oid = oid, .version = ++last_id};
	return known;
}

static void
append_number(StringInfo out, int32 number)
{
	enlargeStringInfo(out, MAXINT8LEN + 2);
	out->len += pg_ltoa(number, out->data + out->len);
	appendStringInfoChar(out, ' ');
}

static void
append_string(StringInfo out, const char *string)
{
	append_number(out, strlen(string));
	appendStringInfoString(out, string);
}

static void
describe_columns(StringInfo out, TupleDesc columns)
{
	append_number(out, columns->natts);
	for (int i = 0; i < columns->natts; i++)
	{
		append_string(out, NameStr(TupleDescAttr(columns, i)->attname));
		append_number(out, TupleDescAttr(columns, i)->atttypid);
		append_number(out, stride_column_nullability(columns, i));
	}
}

static void
describe_oids(StringInfo out, HeapTuple index, AttrNumber field)
{
	bool is_null;
	oidvector *oids = (oidvector *) SysCacheGetAttr(INDEXRELID, index, field, &is_null);

	for (int i = 0; i < oids->dim1; i++)
		append_number(out, oids->values[i]);
}

static void
describe_expression(StringInfo out, HeapTuple index, AttrNumber field)
{
	bool is_null;
	Datum tree = SysCacheGetAttr(INDEXRELID, index, field, &is_null);

	append_string(out, is_null ? "" : TextDatumGetCString(tree));
}

/*
 * Reads the catalog, not the index, so as to take no lock. Operator classes imply the access
 * method. Returns false if some snapshots must not use the index.
 */
static bool
describe_index(StringInfo out, HeapTuple tuple)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(tuple);
	bool is_null;
	int2vector *options =
		(int2vector *) SysCacheGetAttr(INDEXRELID, tuple, Anum_pg_index_indoption, &is_null);

	append_number(out, index->indnatts);
	append_number(out, index->indnkeyatts);
	append_number(out, index->indisunique);
	for (int i = 0; i < index->indnatts; i++)
		append_number(out, index->indkey.values[i]);
	for (int i = 0; i < options->dim1; i++)
		append_number(out, options->values[i]);
	describe_oids(out, tuple, Anum_pg_index_indclass);
	describe_oids(out, tuple, Anum_pg_index_indcollation);
	describe_expression(out, tuple, Anum_pg_index_indexprs);
	describe_expression(out, tuple, Anum_pg_index_indpred);
	return !index->indcheckxmin ||
		   TransactionIdPrecedes(HeapTupleHeaderGetXmin(tuple->t_data), TransactionXmin);
}

/* Spells out the leaf's layout and lists its valid indexes. False if it must not share plans. */
static bool
describe_layout(StringInfo out, Relation leaf, List **indexes)
{
	bool can_share = leaf->rd_rel->relkind == RELKIND_RELATION;
	ListCell *cell;

	append_number(out, leaf->rd_rel->relam);
	append_number(out, leaf->rd_rel->relpersistence);
	append_number(out, leaf->rd_rel->reltablespace);
	describe_columns(out, RelationGetDescr(leaf));
	foreach(cell, RelationGetIndexList(leaf))
	{
		HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));

		if (!HeapTupleIsValid(tuple))
			return false;
		if (((Form_pg_index) GETSTRUCT(tuple))->indisvalid)
		{
			can_share &= describe_index(out, tuple);
			*indexes = lappend_oid(*indexes, lfirst_oid(cell));
		}
		ReleaseSysCache(tuple);
	}
	return can_share;
}

static int
magnitude(double count)
{
	return count < 1 ? 0 : 1 + pg_leftmost_one_pos64((uint64) count);
}

static int
measure_leaf(Relation leaf)
{
	Form_pg_class recorded = leaf->rd_rel;

	if (recorded->relkind != RELKIND_RELATION)
		return 0;
	return magnitude(RelationGetNumberOfBlocks(leaf)) << PAGES_SHIFT |
		   magnitude(recorded->reltuples) << ROWS_SHIFT |
		   (recorded->reltuples < 0 ? CLASS_UNVACUUMED : 0) |
		   (recorded->relallvisible > recorded->relpages / 2 ? CLASS_MOSTLY_VISIBLE : 0);
}

bool
stride_leaf_is_small(const KnownPartition *known)
{
	return known->size_class >> PAGES_SHIFT <= SMALL_PAGES_MAGNITUDE;
}

/*
 * The entry of a locked leaf, with its layout and size. It has no layout if the leaf changed
 * meanwhile. A leaf grows without any invalidation, hence "remeasure".
 */
KnownPartition *
stride_describe_leaf(Relation leaf, bool remeasure)
{
	KnownPartition *known = stride_know_partition(RelationGetRelid(leaf));
	uint64 version = known->version;
	StringInfoData out;
	List *indexes = NIL;
	MemoryContext caller;
	bool can_share;

	if (known->is_described)
	{
		int size_class = remeasure ? measure_leaf(leaf) : known->size_class;

		if (remeasure)
			known = stride_know_partition(RelationGetRelid(leaf));
		known->size_class = size_class;
		return known;
	}

	initStringInfo(&out);
	can_share = describe_layout(&out, leaf, &indexes);
	known = stride_know_partition(RelationGetRelid(leaf));
	if (known->version != version)
		return known;

	caller = MemoryContextSwitchTo(known_context);
	known->indexes = list_copy(indexes);
	MemoryContextSwitchTo(caller);
	known->layout = can_share ? acquire_layout(out.data) : NULL;
	known->is_described = true;
	return stride_describe_leaf(leaf, true);
}
