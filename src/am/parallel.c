/*
 * parallel.c
 *		A parallel scan's shared memory, and its processes' agreement on one engine.
 *
 * The two engines deal out leaves differently, and which can run is known only once the keys are.
 * So the leader lays out room for both, and the first process to start chooses for all. If the
 * leader is not attached, or is disabled, the memory is stock's alone.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "executor/executor.h"
#include "storage/shmem.h"

#include "am/parallel.h"
#include "base/settings.h"
#include "compat/btree.h"
#include "scan/parallel.h"

/* Stock's state begins with a block number, and then a different one or a small status. */
#define OUR_LAYOUT UINT64CONST(0xFFFFFFFEFFFFFFFE)

typedef struct ParallelArea
{
	uint64 layout;
	pg_atomic_uint32 engine;
	SharedPlace place;
} ParallelArea;

/* Stock code finds its state through a header. It gets one of its own, between ours and that. */
#define HEADER_OFFSET MAXALIGN(sizeof(ParallelArea))
#define HEADER_SIZE MAXALIGN(sizeof(ParallelIndexScanDescData))

static ParallelIndexScanDesc
stock_header(ParallelArea *area)
{
	return (ParallelIndexScanDesc) ((char *) area + HEADER_OFFSET);
}

static Size
estimate_area(PARALLEL_SIZE_PARAMETERS)
{
	return add_size(HEADER_OFFSET + HEADER_SIZE, btestimateparallelscan(PARALLEL_SIZE_ARGUMENTS));
}

static void
restart_area(ParallelArea *area)
{
	pg_atomic_init_u32(&area->engine, ENGINE_UNDECIDED);
	stride_shared_place_init(&area->place);
}

/* The workers get the setting as it is now, so they attach if, and only if, it is on. */
static void
init_area(void *memory)
{
	ParallelArea *area = memory;

	if (!stride_enabled)
	{
		btinitparallelscan(memory);
		return;
	}
	area->layout = OUR_LAYOUT;
	restart_area(area);
	memset(stock_header(area), 0, HEADER_SIZE);
	parallel_state_offset(stock_header(area)) = HEADER_SIZE;
	btinitparallelscan((char *) stock_header(area) + HEADER_SIZE);
}

static ParallelArea *
area_behind(ParallelIndexScanDesc header)
{
	ParallelArea *area = (ParallelArea *) ((char *) header + parallel_state_offset(header));

	return area->layout == OUR_LAYOUT ? area : NULL;
}

/* From the first call on, the descriptor leads to stock's part. NULL if there is no other. */
static ParallelArea *
enter_area(StrideScan *scan)
{
	ParallelArea *area = area_behind(scan->descriptor->parallel_scan);

	if (area != NULL)
	{
		scan->parallel = area;
		scan->descriptor->parallel_scan = stock_header(area);
	}
	return scan->parallel;
}

static void
rescan_area(IndexScanDesc descriptor)
{
	StrideScan *scan = scan_of(descriptor);
	ParallelArea *area = scan != NULL ? enter_area(scan) : NULL;

	if (area != NULL)
		restart_area(area);
	btparallelrescan(descriptor);
}

static STRIDE_NORETURN void
report_disagreement(Relation index)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("pg_stride can scan index \"%s\" in only some processes of a parallel query",
				   RelationGetRelationName(index)),
			errhint("Another extension may have replaced the index's callbacks."));
}

static TupleTableSlot *
check_layout_and_run(PlanState *node)
{
	IndexScanDesc descriptor;
	Relation index = node_index(node, &descriptor);

	if (descriptor != NULL && descriptor->parallel_scan != NULL &&
		area_behind(descriptor->parallel_scan) != NULL)
		report_disagreement(index);
	ExecSetExecProcNode(node, node->ExecProcNodeReal);
	return node->ExecProcNode(node);
}

void
stride_expect_stock_layout(PlanState *node)
{
	if (IsParallelWorker() && node->plan->parallel_aware && !IsA(node, BitmapIndexScanState))
		node->ExecProcNode = check_layout_and_run;
}

pg_noinline Fallback
stride_agree_on_engine(StrideScan *scan, Fallback fallback)
{
	ParallelArea *area = enter_area(scan);
	uint32 chosen = ENGINE_UNDECIDED;
	Engine wanted = fallback == FALLBACK_NONE ? ENGINE_STRIDE : ENGINE_STOCK;

	if (area == NULL)
		chosen = ENGINE_STOCK;
	else if (pg_atomic_compare_exchange_u32(&area->engine, &chosen, wanted))
		chosen = wanted;

	if (chosen == ENGINE_STOCK)
		return fallback != FALLBACK_NONE ? fallback : FALLBACK_PARALLEL;

	/* The process that chose our engine will read whatever leaves this one cannot. */
	if (fallback != FALLBACK_NONE && !scan->opened)
		report_disagreement(scan->descriptor->indexRelation);
	scan->bounds.empty |= fallback != FALLBACK_NONE;
	scan->reader.shared = &area->place;
	return FALLBACK_NONE;
}

void
stride_install_parallel_callbacks(IndexAmRoutine *routine)
{
	routine->amestimateparallelscan = estimate_area;
	routine->aminitparallelscan = init_area;
	routine->amparallelrescan = rescan_area;
}
