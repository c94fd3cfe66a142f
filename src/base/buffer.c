/*
 * buffer.c
 *		Reaching shared buffers without reading from disk.
 */
#include "postgres.h"

#include "base/buffer.h"
#include "base/pause.h"

/* A backend spinlocks any one buffer at most about twice in so many pins. Chosen to fit in 4 kB. */
#define RECENT_PINS 1024

Buffer
stride_find_buffer(Relation relation, BlockNumber block)
{
	BufferTag tag;
	uint32 hash;
	int id;

	set_buffer_tag(&tag, relation, block);
	hash = BufTableHashCode(&tag);
	LWLockAcquire(BufMappingPartitionLock(hash), LW_SHARED);
	id = BufTableLookup(&tag, hash);
	LWLockRelease(BufMappingPartitionLock(hash));
	return id < 0 ? InvalidBuffer : id + 1;
}

Buffer
stride_find_buffer_near(Relation relation, BlockNumber block, Buffer likely)
{
	return buffer_seems_to_hold(likely, relation, block) ? likely
														 : stride_find_buffer(relation, block);
}

/*
 * Whether this backend has pinned the buffer twice lately, as a large index's leaves seldom are by
 * chance. Notes that it now has once more.
 */
static inline bool
was_pinned_lately(Buffer buffer)
{
	static Buffer pinned[RECENT_PINS]; /* negated after the second time */
	Buffer last = pinned[(uint32) buffer % RECENT_PINS];

	pinned[(uint32) buffer % RECENT_PINS] = abs(last) == buffer ? -buffer : buffer;
	return last == -buffer;
}

/* ReadRecentBuffer leaves the usage count alone, so the hottest leaves would be evicted first. */
static inline void
raise_usage_count(Buffer buffer)
{
	BufferDesc *descriptor = GetBufferDescriptor(buffer - 1);
	BufferState state = read_buffer_state(descriptor);

	Assert(BUF_STATE_GET_REFCOUNT(state) > 0);

	/* The state may change only while the header is unlocked. Losing a race loses one count. */
	if (BUF_STATE_GET_USAGECOUNT(state) < BM_MAX_USAGE_COUNT && !(state & BM_LOCKED))
		compare_exchange_buffer_state(descriptor, &state, state + BUF_USAGECOUNT_ONE);
}

/* The block was in memory a moment ago, so it exists: our lock keeps the file from shrinking. */
static bool
pin_as_stock_does(Relation relation, BlockNumber block, Buffer recent)
{
	Buffer buffer = ReadBuffer(relation, block);

	if (unlikely(buffer != recent))
		ReleaseBuffer(buffer);
	return buffer == recent;
}

/*
 * ReadRecentBuffer spares the buffer table's cache misses, but takes the header's spinlock where
 * ReadBuffer compares and swaps. So it serves only a buffer that nobody is using and that we have
 * not used lately. A hot one's entry in the table is in the CPU's cache anyway.
 */
bool
stride_pin_recent_buffer(Relation relation, BlockNumber block, Buffer recent)
{
	BufferState state;

	if (!buffer_seems_to_hold(recent, relation, block))
		return false;
	state = read_buffer_state(GetBufferDescriptor(recent - 1));
	if (!(state & BM_VALID))
		return false;
	if (was_pinned_lately(recent) || BUF_STATE_GET_REFCOUNT(state) > 0 || (state & BM_LOCKED))
		return pin_as_stock_does(relation, block, recent);

	stride_pause_point("before-spinlock");
	if (!ReadRecentBuffer(relation_file(relation), MAIN_FORKNUM, block, recent))
		return false;
	raise_usage_count(recent);
	count_shared_buffer_hit(relation);
	return true;
}
