/*
 * parallel.c
 *		Deals a scan's leaves out to the processes of a parallel query.
 *
 * They take turns at making the moves that one reader would make. A turn ends as soon as the leaf
 * is locked and the way on is known, before the leaf is read. A target cannot be shared, as it
 * holds pointers; so the tuple that gave it is, and the next process works it out again.
 *
 * The turn is never held while rows are returned, nor waited for under a page's lock. If its holder
 * fails, the whole query does, which wakes the others.
 */
#include "postgres.h"

#include "storage/s_lock.h"
#include "utils/wait_event.h"

#include "base/pause.h"
#include "compat/btree.h"
#include "scan/move.h"
#include "scan/parallel.h"
#include "scan/read_leaf.h"

/* Estimated: a turn without I/O takes under a microsecond, and so many spins as long as a sleep. */
#define SPINS_BEFORE_SLEEP 200

void
stride_shared_place_init(SharedPlace *shared)
{
	memset(shared, 0, offsetof(SharedPlace, last_tuple));
	pg_atomic_init_flag(&shared->is_taken);
	ConditionVariableInit(&shared->turn_ended);
	shared->move = MOVE_START;
}

static void
take_turn(SharedPlace *shared)
{
	for (int spins = 0; spins < SPINS_BEFORE_SLEEP; spins++)
	{
		if (pg_atomic_unlocked_test_flag(&shared->is_taken) &&
			pg_atomic_test_set_flag(&shared->is_taken))
			return;
		pg_spin_delay();
	}
	while (!pg_atomic_test_set_flag(&shared->is_taken))
		ConditionVariableSleep(&shared->turn_ended, WAIT_EVENT_BTREE_PAGE);
	ConditionVariableCancelSleep();
}

/* A process that is woken may lose the turn to a newcomer, which then wakes one in its turn. */
static void
end_turn(SharedPlace *shared)
{
	pg_atomic_clear_flag(&shared->is_taken);
	ConditionVariableSignal(&shared->turn_ended);
}

/* Another process may have seen disorder, or ceased to, and so seek by other columns than we do. */
static Move
adopt_target(Reader *reader, Move move, ScanDirection direction)
{
	Bounds *bounds = reader->bounds;
	Target *target = &reader->skipper.target;

	if (bounds->nsought <= bounds->nproven || must_not_seek(&reader->skipper, bounds) ||
		stride_target_examine(target, bounds, (IndexTuple) reader->shared->last_tuple,
							  bounds->nsought, direction) != VERDICT_SEEK)
		return MOVE_STEP;
	stride_target_detach(target, bounds);
	return move;
}

static bool
make_next_move(Reader *reader, Move *move, BatchLeaf *from, ScanDirection direction,
			   Landing *landing)
{
	const SharedPlace *shared = reader->shared;

	*move = shared->move;
	*from = (BatchLeaf){.block = shared->from, .links = {shared->link, shared->link}};
	reader->sibling.buffer = shared->likely_buffer;
	reader->place = shared->place;
	reader->short_jumps = shared->short_jumps;
	reader->skipper.watch.broken |= shared->is_out_of_order;
	if (*move == MOVE_JUMP || *move == MOVE_STEP_TO_TARGET)
		*move = adopt_target(reader, *move, direction);
	return stride_move(reader, move, from, direction, landing);
}

/* The leaf stays locked until it has been read, so its link leads past exactly those tuples. */
static void
share_way_on(Reader *reader, Move move, ScanDirection direction, const Landing *landing)
{
	SharedPlace *shared = reader->shared;
	Page page = BufferGetPage(landing->buffer);

	shared->has_ended =
		!stride_foresee_move(reader, page, landing->position.offset, &move, direction);
	shared->move = move;
	shared->from = BufferGetBlockNumber(landing->buffer);
	shared->link = sibling_of(page, direction);
	shared->likely_buffer = likely_buffer_of(shared->link, shared->from, landing->buffer);
	shared->place = reader->place;
	shared->short_jumps = reader->short_jumps;
	shared->is_out_of_order = reader->skipper.watch.broken;
	if (!shared->has_ended && move != MOVE_STEP)
	{
		IndexTuple tuple = last_tuple(page, direction);

		/* A corrupt tuple may claim to reach past its page. */
		memcpy(shared->last_tuple, tuple,
			   Min(IndexTupleSize(tuple), BLCKSZ - (Size) ((char *) tuple - page) % BLCKSZ));
	}
}

pg_noinline bool
stride_claim_leaf(Reader *reader, Move *move, BatchLeaf *from, ScanDirection direction,
				  Landing *landing)
{
	SharedPlace *shared = reader->shared;
	bool is_first_claim = *move == MOVE_START;
	bool found;

	Assert(!batch_is_on_leaf(&reader->batch));
	if (!is_first_claim)
		stride_pause_point("between-turns");

	take_turn(shared);
	if (is_first_claim && (shared->has_ended || shared->move != MOVE_START))
		count_futile_search(reader->descriptor);
	found = !shared->has_ended && make_next_move(reader, move, from, direction, landing);
	if (found)
		share_way_on(reader, *move, direction, landing);
	else
		shared->has_ended = true;
	end_turn(shared);

	/* The target is the next process's now. */
	if (*move == MOVE_STEP_TO_TARGET)
		*move = MOVE_STEP;
	return found;
}
