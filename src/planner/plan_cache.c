/*
 * plan_cache.c
 *		Our view of the statements in PostgreSQL's plan cache, and our say in how they are planned.
 *
 * The cache makes five custom plans, then a generic one on trial, and from then on goes by their
 * costs. It offers no hook, but gives the planner the statement's own copy of its text, by whose
 * address we find it. Either kind of plan is one that stock could have run.
 */
#include "postgres.h"

#include <float.h>

#include "utils/hsearch.h"

#include "planner/plan_cache.h"

/* Derived: the plan cache's own number. */
#define CUSTOM_PLANS_BEFORE_TRIAL 5

/* As the cost of a generic plan, which then loses without having been made. */
#define UNTRIED_COST DBL_MAX

/* Measured with three indexes: planning a partition takes as long as starting so many scans. */
#define OPENINGS_PER_PLANNING 8

static HTAB *familiar = NULL;

dlist_head *
stride_saved_statements(void)
{
	static dlist_head *statements = NULL;

	if (unlikely(statements == NULL))
	{
		CachedPlanSource *empty = CreateCachedPlan(NULL, "", CMDTAG_UNKNOWN);

		/* The list is circular, so its head follows the statement that was saved last. */
		CompleteCachedPlan(empty, NIL, NULL, NULL, 0, NULL, NULL, 0, false);
		SaveCachedPlan(empty);
		statements = dlist_container(dlist_head, head, empty->node.next);
		DropCachedPlan(empty);
	}
	return statements;
}

static uint32
id_of(const char *text)
{
	return (uint32) ((uintptr_t) text / MAXIMUM_ALIGNOF);
}

static SavedStatement *
prepared_with_id(uint32 id)
{
	return familiar != NULL ? hash_search(familiar, &id, HASH_FIND, NULL) : NULL;
}

static void
forget_prepared(void *prepared)
{
	hash_search(familiar, &((SavedStatement *) prepared)->id, HASH_REMOVE, NULL);
}

/* NULL if another statement has the same id. */
static SavedStatement *
prepared_for(CachedPlanSource *source)
{
	uint32 id = id_of(source->query_string);
	SavedStatement *prepared = prepared_with_id(id);
	MemoryContextCallback *on_drop;

	if (prepared != NULL)
		return prepared->source == source ? prepared : NULL;
	if (familiar == NULL)
	{
		HASHCTL by_id = {.keysize = sizeof(uint32), .entrysize = sizeof(SavedStatement)};

		familiar = hash_create("pg_stride prepared statements", 16, &by_id, HASH_ELEM | HASH_BLOBS);
	}
	on_drop = MemoryContextAlloc(source->context, sizeof(MemoryContextCallback));
	prepared = hash_search(familiar, &id, HASH_ENTER, NULL);
	*prepared = (SavedStatement){.id = id, .source = source};
	*on_drop = (MemoryContextCallback){.func = forget_prepared, .arg = prepared};
	MemoryContextRegisterResetCallback(source->context, on_drop);
	return prepared;
}

SavedStatement *
stride_familiar_prepared(const char *text)
{
	SavedStatement *prepared = prepared_with_id(id_of(text));

	return prepared != NULL && prepared->source->query_string == text ? prepared : NULL;
}

SavedStatement *
stride_find_prepared(const char *text)
{
	SavedStatement *prepared = stride_familiar_prepared(text);
	dlist_iter each;

	if (prepared != NULL)
		return prepared;
	dlist_reverse_foreach(each, stride_saved_statements())
	{
		CachedPlanSource *source = dlist_container(CachedPlanSource, node, each.cur);

		if (source->query_string == text)
			return prepared_for(source);
	}
	return NULL;
}

/* For while a custom plan is being made, which has not been counted yet. */
bool
stride_generic_trial_is_next(const SavedStatement *prepared)
{
	return prepared->source->generic_cost < 0 &&
		   prepared->source->num_custom_plans + 1 >= CUSTOM_PLANS_BEFORE_TRIAL;
}

/* The outcome of a trial that has been held stands. */
void
stride_skip_generic_trial(SavedStatement *prepared, bool skip)
{
	CachedPlanSource *source = prepared->source;

	if (source->generic_cost < 0 || source->generic_cost == UNTRIED_COST)
		source->generic_cost = skip ? UNTRIED_COST : -1;
}

/* For a custom plan that we have no say in, as after a setting has changed. */
void
stride_allow_generic_trial(const char *text)
{
	SavedStatement *prepared = stride_familiar_prepared(text);

	if (prepared != NULL && plan_cache_mode == PLAN_CACHE_MODE_AUTO)
		stride_skip_generic_trial(prepared, false);
}

/* The cache starts afresh, so that it chooses by the costs of stock's plans alone. */
static void
leave_to_stock(SavedStatement *prepared)
{
	prepared->is_left_to_stock = true;
	prepared->source->generic_cost = -1;
	prepared->source->total_custom_cost = 0;
	prepared->source->num_custom_plans = 0;
}

/*
 * Our custom plans look cheap, and so keep away a generic plan that stock might have adopted. That
 * one would have opened "spared" more partitions in this execution, but planned none.
 */
void
stride_account_for_custom_plan(uint32 id, double spared, double planned)
{
	SavedStatement *prepared = prepared_with_id(id);

	if (prepared != NULL)
		prepared->credit += spared - planned * OPENINGS_PER_PLANNING;
}

void
stride_review_credit(SavedStatement *prepared)
{
	if (prepared->credit < 0 && !prepared->is_left_to_stock &&
		prepared->source->num_custom_plans >= CUSTOM_PLANS_BEFORE_TRIAL)
		leave_to_stock(prepared);
}

/* If this is a saved statement's generic plan, has its next use make stock's instead. */
void
stride_retire_generic_plan(const PlannedStmt *statement)
{
	dlist_iter each;

	dlist_foreach(each, stride_saved_statements())
	{
		CachedPlanSource *source = dlist_container(CachedPlanSource, node, each.cur);
		SavedStatement *prepared;

		if (source->gplan == NULL || !list_member_ptr(source->gplan->stmt_list, statement))
			continue;
		source->gplan->is_valid = false;
		if ((prepared = prepared_for(source)) != NULL)
			leave_to_stock(prepared);
	}
}
