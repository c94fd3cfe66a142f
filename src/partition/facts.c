/*
 * facts.c
 *		What this connection has learnt about a partition since it last changed.
 *
 * An entry goes when the partition's relcache entry is invalidated, which any catalog access can
 * bring about. So a pointer to one is good only until then, and whoever adds to an entry first
 * checks that its version is still the one from before the work began.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "catalog/pg_index.h"
#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "port/pg_bitutils.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/invalidation.h"
#include "compat/partition.h"
#include "partition/facts.h"

/* A size class is the order of magnitude of the pages, then of the rows, then two flags. */
#define PAGES_SHIFT 16
#define ROWS_SHIFT 8
#define CLASS_UNVACUUMED 1
#define CLASS_MOSTLY_VISIBLE 2

/* Everything but its size that decides whether one leaf's plan is valid for another. */
typedef struct LeafLayout
{
	uint64 id;
	int users;
	const char *text;
} LeafLayout;

typedef struct LayoutEntry
{
	const char *text;
	LeafLayout layout;
} LayoutEntry;

static MemoryContext facts_context;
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
		text = MemoryContextStrdup(facts_context, text);
		entry = hash_search(layouts, &text, HASH_ENTER, NULL);
		entry->layout = (LeafLayout){++last_id, 0, text};
	}
	entry->layout.users++;
	return &entry->layout;
}

static void
forget_partition(PartitionFacts *facts)
{
	if (facts->layout != NULL && --facts->layout->users == 0)
	{
		const char *text = facts->layout->text;

		hash_search(layouts, &text, HASH_REMOVE, NULL);
		pfree(unconstify(char *, text));
	}
	list_free(facts->indexes);
	hash_search(partitions, &facts->oid, HASH_REMOVE, NULL);
}

static void
on_invalidation(Datum unused, Oid oid)
{
	HASH_SEQ_STATUS all;
	PartitionFacts *facts;

	if (OidIsValid(oid))
	{
		if ((facts = hash_search(partitions, &oid, HASH_FIND, NULL)) != NULL)
			forget_partition(facts);
		return;
	}
	hash_seq_init(&all, partitions);
	while ((facts = hash_seq_search(&all)) != NULL)
		forget_partition(facts);
}

static void
create_tables(void)
{
	HASHCTL by_text = {.keysize = sizeof(char *),
					   .entrysize = sizeof(LayoutEntry),
					   .hash = hash_text,
					   .match = compare_texts};
	HASHCTL by_oid = {.keysize = sizeof(Oid), .entrysize = sizeof(PartitionFacts)};

	facts_context =
		AllocSetContextCreate(CacheMemoryContext, "pg_stride partitions", ALLOCSET_SMALL_SIZES);
	by_text.hcxt = by_oid.hcxt = facts_context;
	layouts = hash_create("pg_stride leaf layouts", 16, &by_text,
						  HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
	partitions = hash_create("pg_stride partition facts", 64, &by_oid,
							 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	stride_watch_relations(on_invalidation);
}

PartitionFacts *
stride_partition_facts(Oid oid)
{
	PartitionFacts *facts;
	bool found;

	if (partitions == NULL)
		create_tables();
	facts = hash_search(partitions, &oid, HASH_ENTER, &found);
	if (!found)
		*facts = (PartitionFacts){.oid = oid, .version = ++last_id};
	return facts;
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

/* A leaf grows without any invalidation, so its file is asked each time. */
static void
measure_leaf(LeafDescription *description, Relation leaf)
{
	Form_pg_class recorded = leaf->rd_rel;

	/* A standby lacks an unlogged table's file, which is for the planner to report. */
	if (recorded->relkind != RELKIND_RELATION ||
		(!RelationIsPermanent(leaf) && RecoveryInProgress()))
		return;
	description->pages = RelationGetNumberOfBlocks(leaf);
	description->size_class =
		magnitude(description->pages) << PAGES_SHIFT |
		magnitude(recorded->reltuples) << ROWS_SHIFT |
		(recorded->reltuples < 0 ? CLASS_UNVACUUMED : 0) |
		(recorded->relallvisible > recorded->relpages / 2 ? CLASS_MOSTLY_VISIBLE : 0);
}

/* Leaves the entry undescribed if the leaf changes meanwhile. */
static void
learn_layout(Relation leaf, uint64 version)
{
	StringInfoData out;
	List *indexes = NIL;
	PartitionFacts *facts;
	MemoryContext caller;
	bool can_share;

	initStringInfo(&out);
	can_share = describe_layout(&out, leaf, &indexes);
	facts = stride_partition_facts(RelationGetRelid(leaf));
	if (facts->version != version)
		return;

	caller = MemoryContextSwitchTo(facts_context);
	facts->indexes = list_copy(indexes);
	MemoryContextSwitchTo(caller);
	facts->layout = can_share ? acquire_layout(out.data) : NULL;
	facts->is_described = true;
}

/* The leaf must be locked. */
LeafDescription
stride_describe_leaf(Relation leaf)
{
	LeafDescription description = {.oid = RelationGetRelid(leaf)};
	PartitionFacts *facts;

	measure_leaf(&description, leaf);
	facts = stride_partition_facts(description.oid);
	if (!facts->is_described)
	{
		learn_layout(leaf, facts->version);
		facts = stride_partition_facts(description.oid);
	}
	description.version = facts->version;
	description.layout = facts->layout != NULL ? facts->layout->id : 0;
	description.indexes = list_copy(facts->indexes);
	return description;
}

/* Whether no change to the leaf has been heard of since it was described. */
bool
stride_description_holds(const LeafDescription *leaf)
{
	const PartitionFacts *facts = stride_partition_facts(leaf->oid);

	return facts->is_described && facts->version == leaf->version;
}
