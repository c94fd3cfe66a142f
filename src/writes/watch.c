/*
 * watch.c
 *		Reaches the tables that an INSERT, UPDATE or MERGE writes, as it comes to them.
 *
 * Stock opens a partition, and any table's indexes, only for their first row, and calls no hook. To
 * open them sooner would take locks that stock might not. So we look at what is open each time the
 * node asks for its next row, which it does once more after the last. A table's first row thus goes
 * into its indexes by stock code, unless an earlier statement has attached them. Its triggers fire
 * only later.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "lib/ilist.h"
#include "utils/rel.h"

#include "am/attach.h"
#include "base/settings.h"
#include "writes/trigger.h"
#include "writes/watch.h"

typedef struct Watch
{
	dlist_node link;
	MemoryContextCallback ending;
	ModifyTableState *node;
	ExecProcNodeMtd next_row; /* the input's own function */
	ResultRelInfo *reached;	  /* the last of the plan's tables that needed nothing more */
	uint32 turn;			  /* which of those to look at next */
	int nrouted;			  /* partitions reached */
} Watch;

/* The input may be any kind of node, and has no field to spare. The latest comes first. */
static dlist_head watches = DLIST_STATIC_INIT(watches);

static inline Watch *
watch_of(const PlanState *input)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &watches)
	{
		Watch *watch = dlist_container(Watch, link, iterator.cur);

		if (outerPlanState(watch->node) == input)
			return watch;
	}
	return NULL;
}

static void
end_watch(void *watch)
{
	dlist_delete(&((Watch *) watch)->link);
}

static void
attach_indexes(const ResultRelInfo *table)
{
	for (int i = 0; stride_enable_insert && i < table->ri_NumIndices; i++)
		(void) stride_attach_index(table->ri_IndexRelationDescs[i]);
}

static inline bool
routes_rows(const ModifyTableState *node)
{
	return node->rootResultRelInfo->ri_RelationDesc->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
}

static inline void
reach_tables(Watch *watch)
{
	ModifyTableState *node = watch->node;
	ResultRelInfo *latest = &node->resultRelInfo[node->mt_lastResultIndex];
	List *routed = node->ps.state->es_tuple_routing_result_relations;

	/* An upsert's look for conflicts is a little slower once attached, so wait for a write. */
	if (latest != watch->reached && latest->ri_NumIndices > 0 &&
		(node->ps.state->es_processed > 0 || !node->canSetTag))
	{
		attach_indexes(latest);
		watch->reached = latest;
	}

	/* A row may be routed to any of the plan's own tables, and nothing says which. */
	if (node->mt_nrels > 1 && routes_rows(node))
		attach_indexes(&node->resultRelInfo[watch->turn++ % node->mt_nrels]);
	while (watch->nrouted < list_length(routed))
	{
		ResultRelInfo *partition = list_nth(routed, watch->nrouted++);

		attach_indexes(partition);
		stride_redirect_result_triggers(partition);
	}
}

/* A node's first call replaces its function, so we step aside for each. */
static TupleTableSlot *
next_watched_row(PlanState *input)
{
	Watch *watch = watch_of(input);
	TupleTableSlot *row;

	reach_tables(watch);
	input->ExecProcNode = watch->next_row;
	row = input->ExecProcNode(input);
	watch->next_row = input->ExecProcNode;
	if (watch->reached == NULL || watch->node->mt_nrels > 1 || routes_rows(watch->node))
		input->ExecProcNode = next_watched_row;
	return row;
}

void
stride_watch_writes(ModifyTableState *node)
{
	PlanState *input = outerPlanState(node);
	MemoryContext context = node->ps.state->es_query_cxt;
	Watch *watch;

	if (node->operation == CMD_DELETE || input->ExecProcNode == next_watched_row)
		return;
	for (int i = 0; i < node->mt_nrels && node->operation != CMD_UPDATE; i++)
		stride_redirect_result_triggers(&node->resultRelInfo[i]);
	if (!stride_enable_insert &&
		!(stride_enable_foreign_key_probe && routes_rows(node) && node->operation != CMD_UPDATE))
		return;

	watch = MemoryContextAlloc(context, sizeof(Watch));
	*watch = (Watch){
		.ending = {.func = end_watch, .arg = watch}, .node = node, .next_row = input->ExecProcNode};
	dlist_push_head(&watches, &watch->link);
	MemoryContextRegisterResetCallback(context, &watch->ending);
	input->ExecProcNode = next_watched_row;
}
