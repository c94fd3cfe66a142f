/*
 * buffer.c
 *		Reaching shared buffers without reading from disk.
 */
#include "postgres.h"

#include "tree/buffer.h"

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

/* The tag is read without a lock, as the answer may be out of date anyway. */
Buffer
stride_find_buffer_near(Relation relation, BlockNumber block, Buffer guess)
{
	BufferTag tag;

	set_buffer_tag(&tag, relation, block);
	if (buffer_hint_is_shared(guess) &&
		memcmp(&GetBufferDescriptor(guess - 1)->tag, &tag, sizeof(tag)) == 0)
		return guess;
	return stride_find_buffer(relation, block);
}

/* ReadRecentBuffer leaves the usage count alone, so the hottest leaves would be evicted first. */
static inline void
raise_usage_count(Buffer buffer)
{
	BufferDesc *descriptor = GetBufferDescriptor(buffer - 1);
	uint32 state = pg_atomic_read_u32(&descriptor->state);

	/* The state may change only while the header is unlocked. Losing a race loses one count. */
	if (BUF_STATE_GET_USAGECOUNT(state) < BM_MAX_USAGE_COUNT && !(state & BM_LOCKED))
		pg_atomic_compare_exchange_u32(&descriptor->state, &state, state + BUF_USAGECOUNT_ONE);
}

bool
stride_pin_hinted_buffer(Relation relation, BlockNumber block, Buffer hint)
{
	if (!buffer_hint_is_shared(hint) ||
		!ReadRecentBuffer(relation_file(relation), MAIN_FORKNUM, block, hint))
		return false;
	raise_usage_count(hint);
	count_shared_buffer_hit(relation);
	return true;
}
