/*
 * invalidation.c
 *		Callbacks for changes to the catalogs.
 *
 * Core has room for 10 on relations and 64 on catalogs, for itself and all extensions, and one too
 * many ends the connection. So our features share one for relations, and one for each catalog.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/invalidation.h"

typedef struct Watcher
{
	struct Watcher *next;
	RelcacheCallbackFunction on_relation;
	SyscacheCallbackFunction on_catalog;
} Watcher;

static Watcher *relation_watchers = NULL;
static Watcher *catalog_watchers[SysCacheSize];

static void
relay_relation_change(Datum unused, Oid relation)
{
	for (Watcher *watcher = relation_watchers; watcher != NULL; watcher = watcher->next)
		watcher->on_relation(unused, relation);
}

static void
relay_catalog_change(Datum unused, int cache, uint32 hash)
{
	for (Watcher *watcher = catalog_watchers[cache]; watcher != NULL; watcher = watcher->next)
		watcher->on_catalog(unused, cache, hash);
}

/* Returns whether it is the list's first. */
static bool
add_watcher(Watcher **list, Watcher watcher)
{
	watcher.next = *list;
	*list =
		memcpy(MemoryContextAlloc(TopMemoryContext, sizeof(Watcher)), &watcher, sizeof(Watcher));
	return watcher.next == NULL;
}

void
stride_watch_relations(RelcacheCallbackFunction callback)
{
	if (add_watcher(&relation_watchers, (Watcher){.on_relation = callback}))
		CacheRegisterRelcacheCallback(relay_relation_change, (Datum) 0);
}

void
stride_watch_catalog(int cache, SyscacheCallbackFunction callback)
{
	if (add_watcher(&catalog_watchers[cache], (Watcher){.on_catalog = callback}))
		CacheRegisterSyscacheCallback(cache, relay_catalog_change, (Datum) 0);
}
