/*
 * statements.c
 *		The statements whose plans this connection remembers.
 *
 * A statement is known by its rewritten query, which holds all that views, rules and policies have
 * added. What the planner itself reads about the table, or about functions, is watched here.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/invalidation.h"
#include "planner/remembered/statements.h"

/* Chosen: for the whole connection, as much as the plans have. It holds about 250 statements. */
#define STATEMENT_MEMORY (4 * 1024 * 1024)

/* Chosen: several times that number. */
#define RECENT_HASHES 1024

/* Measured: a vain search costs 3% of planning. After so many, only one use in as many has one. */
#define VAIN_SEARCHES 16

typedef struct StatementEntry
{
	uint32 hash;
	RememberedStatement *statement;
} StatementEntry;

static HTAB *statements;
static dlist_head statements_by_use = DLIST_STATIC_INIT(statements_by_use);
static Size memory_used;

/* Spares the copy to statements that come only once. */
static uint32 recent_hashes[RECENT_HASHES];

static void
on_relation_change(Datum unused, Oid relation)
{
	dlist_iter each;

	dlist_foreach(each, &statements_by_use)
	{
		RememberedStatement *statement = dlist_container(RememberedStatement, by_use, each.cur);

		statement->is_stale |= !OidIsValid(relation) || statement->table == relation;
	}
}

static void
on_object_change(Datum unused, int cache, uint32 hash)
{
	dlist_iter each;

	dlist_foreach(each, &statements_by_use)
	{
		RememberedStatement *statement = dlist_container(RememberedStatement, by_use, each.cur);

		statement->is_stale |= statement->shape.uses_own_object;
	}
}

static void
set_up(void)
{
	static const int caches[] = {PROCOID, TYPEOID};
	HASHCTL by_hash = {.keysize = sizeof(uint32), .entrysize = sizeof(StatementEntry)};

	statements = hash_create("pg_stride statements", 16, &by_hash, HASH_ELEM | HASH_BLOBS);
	stride_watch_relations(on_relation_change);
	for (size_t i = 0; i < lengthof(caches); i++)
		stride_watch_catalog(caches[i], on_object_change);
}

static void
forget_statement(RememberedStatement *statement)
{
	stride_drop_plans(&statement->plans);
	hash_search(statements, &statement->hash, HASH_REMOVE, NULL);
	dlist_delete(&statement->by_use);
	memory_used -= statement->size;
	MemoryContextDelete(statement->key_tests.context);
}

static RememberedStatement *
add_statement(PlannerCall call, int varno, uint32 hash)
{
	const RangeTblEntry *rte = rt_fetch(varno, call.query->rtable);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "pg_stride statement", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	RememberedStatement *statement = palloc(sizeof(RememberedStatement));

	*statement = (RememberedStatement){.query = copyObject(call.query),
									   .options = call.options,
									   .role = GetUserId(),
									   .table = rte->relid,
									   .lock_mode = rte->rellockmode,
									   .hash = hash};
	statement->shape = stride_query_shape(statement->query);
	statement->key_tests = (KeyTestCache){{varno, statement->shape.prune_quals}, context};
	statement->size = MemoryContextMemAllocated(context, false);
	MemoryContextSwitchTo(caller);

	if (statement->size > STATEMENT_MEMORY)
	{
		MemoryContextDelete(context);
		return NULL;
	}
	while (memory_used + statement->size > STATEMENT_MEMORY)
		forget_statement(dlist_tail_element(RememberedStatement, by_use, &statements_by_use));
	((StatementEntry *) hash_search(statements, &hash, HASH_ENTER, NULL))->statement = statement;
	MemoryContextSetParent(context, CacheMemoryContext);
	dlist_push_head(&statements_by_use, &statement->by_use);
	memory_used += statement->size;
	return statement;
}

/* A statement grows as it is used, by its key tests. */
static void
weigh_last_used(void)
{
	RememberedStatement *last = dlist_head_element(RememberedStatement, by_use, &statements_by_use);

	memory_used -= last->size;
	last->size = MemoryContextMemAllocated(last->key_tests.context, false);
	memory_used += last->size;
}

/* One text may hold several statements, and name another table for each role or schema. */
static uint32
hash_statement(PlannerCall call, int varno)
{
	uint32 setting[] = {rt_fetch(varno, call.query->rtable)->relid, GetUserId(),
						call.query->commandType, call.query->stmt_location};
	uint32 hash = hash_bytes((const unsigned char *) setting, sizeof(setting));

	return call.text == NULL
			   ? hash
			   : hash ^ hash_bytes((const unsigned char *) call.text, strlen(call.text));
}

static bool
is_same_statement(const RememberedStatement *statement, PlannerCall call)
{
	return !statement->is_stale && statement->options == call.options &&
		   statement->role == GetUserId() && equal(statement->query, call.query);
}

static bool
is_worth_a_search(RememberedStatement *statement)
{
	return statement->was_served || statement->is_stale || ++statement->uses < VAIN_SEARCHES ||
		   statement->uses % VAIN_SEARCHES == 0;
}

RememberedStatement *
stride_recognize_statement(PlannerCall call, int varno)
{
	uint32 hash = hash_statement(call, varno);
	uint32 *recent = &recent_hashes[hash % RECENT_HASHES];
	StatementEntry *entry;

	if (unlikely(statements == NULL))
		set_up();
	if (!dlist_is_empty(&statements_by_use))
		weigh_last_used();
	entry = hash_search(statements, &hash, HASH_FIND, NULL);
	if (entry != NULL && !is_worth_a_search(entry->statement))
		return NULL;
	if (entry != NULL && is_same_statement(entry->statement, call))
	{
		dlist_move_head(&statements_by_use, &entry->statement->by_use);
		return entry->statement;
	}
	if (entry != NULL)
		forget_statement(entry->statement);
	if (*recent != hash)
	{
		*recent = hash;
		return NULL;
	}
	*recent = 0;
	return add_statement(call, varno, hash);
}
