/*
 * site.c
 *		What is kept for one lazy scan node from each execution of its plan to the next.
 *
 * A site lives in a child of its plan's memory context, so it goes when the plan does. Whatever
 * invalidates the plan, such as a changed function, policy or role, thus discards the site too.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "partition/leaf_plan.h"
#include "partition/site.h"

typedef struct SiteEntry
{
	const CustomScan *plan;
	ScanSite *site;
} SiteEntry;

static HTAB *sites;
static uint64 last_id;

static void
forget_site(void *argument)
{
	ScanSite *site = argument;

	stride_drop_leaf_plans(site);
	hash_search(sites, &site->plan, HASH_REMOVE, NULL);
}

/* Without a value to look up, the planner makes much the same of any leaf's statistics. */
static bool
compares_with_known_value(List *quals)
{
	ListCell *cell;

	foreach(cell, quals)
	{
		if (stride_param_ids(lfirst(cell)) == NULL)
			return true;
	}
	return false;
}

static ScanSite *
create_site(const CustomScan *plan)
{
	MemoryContext context =
		AllocSetContextCreate(GetMemoryChunkContext(unconstify(CustomScan *, plan)),
							  "pg_stride lazy scan", ALLOCSET_SMALL_SIZES);
	ScanSite *site = MemoryContextAllocZero(context, sizeof(ScanSite));

	site->plan = plan;
	site->id = ++last_id;
	site->context = context;
	stride_unpack_request(&site->request, plan->custom_private);
	site->uses_statistics = compares_with_known_value(site->request.leaf_quals);
	dlist_init(&site->leaf_plans);

	((SiteEntry *) hash_search(sites, &plan, HASH_ENTER, NULL))->site = site;
	site->on_deletion = (MemoryContextCallback){.func = forget_site, .arg = site};
	MemoryContextRegisterResetCallback(context, &site->on_deletion);
	return site;
}

ScanSite *
stride_site_of(const CustomScan *plan)
{
	SiteEntry *entry;

	if (sites == NULL)
	{
		HASHCTL by_plan = {.keysize = sizeof(CustomScan *), .entrysize = sizeof(SiteEntry)};

		sites = hash_create("pg_stride lazy scans", 16, &by_plan, HASH_ELEM | HASH_BLOBS);
	}
	entry = hash_search(sites, &plan, HASH_FIND, NULL);
	return entry != NULL ? entry->site : create_site(plan);
}

/* The request's tests on the key of "table", which is the scanned table "top" or lies below it. */
KeyTests *
stride_site_key_tests(ScanSite *site, Relation table, Relation top)
{
	List *columns;
	KeyTests *tests;
	MemoryContext caller;
	ListCell *cell;

	if (table == top && site->top_tests != NULL)
		return site->top_tests;
	columns = stride_key_columns(table, top);
	foreach(cell, site->lower_tests)
	{
		if (stride_key_tests_fit(lfirst(cell), table, columns))
			return lfirst(cell);
	}

	caller = MemoryContextSwitchTo(site->context);
	tests = stride_find_key_tests(&site->request, table, columns);
	if (table == top)
		site->top_tests = tests;
	else
		site->lower_tests = lappend(site->lower_tests, tests);
	MemoryContextSwitchTo(caller);
	return tests;
}
