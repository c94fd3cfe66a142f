/*
 * buffer.h
 *		Differences between majors in relation files and buffers.
 */
#ifndef STRIDE_COMPAT_BUFFER_H
#define STRIDE_COMPAT_BUFFER_H

#include "pgstat.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#if PG_VERSION_NUM >= 160000
#define relation_file(relation) ((relation)->rd_locator)
#define relation_file_number(relation) ((relation)->rd_locator.relNumber)
#else
#define relation_file(relation) ((relation)->rd_node)
#define relation_file_number(relation) ((relation)->rd_node.relNode)
#endif

static inline void
set_buffer_tag(BufferTag *tag, Relation relation, BlockNumber block)
{
#if PG_VERSION_NUM >= 160000
	InitBufferTag(tag, &relation->rd_locator, MAIN_FORKNUM, block);
#else
	INIT_BUFFERTAG(*tag, relation->rd_node, MAIN_FORKNUM, block);
#endif
}

#if PG_VERSION_NUM >= 190000
typedef uint64 BufferState;
#define read_buffer_state(header) pg_atomic_read_u64(&(header)->state)
#define compare_exchange_buffer_state(header, old, new)                                            \
	pg_atomic_compare_exchange_u64(&(header)->state, old, new)
#else
typedef uint32 BufferState;
#define read_buffer_state(header) pg_atomic_read_u32(&(header)->state)
#define compare_exchange_buffer_state(header, old, new)                                            \
	pg_atomic_compare_exchange_u32(&(header)->state, old, new)
#endif

StaticAssertDecl(sizeof(BufferState) == sizeof(((BufferDesc *) NULL)->state.value),
				 "BufferState must hold all of a buffer's state");

/* Whether this backend holds a pinned buffer's content lock. A local buffer needs none. */
static inline bool
buffer_is_locked(Buffer buffer)
{
#if PG_VERSION_NUM >= 190000
	return BufferIsLockedByMe(buffer);
#else
	return BufferIsLocal(buffer) ||
		   LWLockHeldByMe(BufferDescriptorGetContentLock(GetBufferDescriptor(buffer - 1)));
#endif
}

/*
 * Whether hints may be set on a share-locked page. From 19 that takes a stronger lock, which keeps
 * the page from being written out meanwhile, and which may be refused.
 */
static inline bool
begin_setting_hints(Buffer buffer)
{
	Assert(buffer_is_locked(buffer));
#if PG_VERSION_NUM >= 190000
	return BufferBeginSetHintBits(buffer);
#else
	return true;
#endif
}

/* After at least one hint has been set. */
static inline void
finish_setting_hints(Buffer buffer)
{
	Assert(buffer_is_locked(buffer));
#if PG_VERSION_NUM >= 190000
	BufferFinishSetHintBits(buffer, true, true);
#else
	MarkBufferDirtyHint(buffer, true);
#endif
}

/* Adds to the statistics what ReadBuffer would have, and ReadRecentBuffer does not. */
static inline void
count_shared_buffer_hit(Relation relation)
{
	pgstat_count_buffer_read(relation);
	pgstat_count_buffer_hit(relation);
#if PG_VERSION_NUM >= 180000
	pgstat_count_io_op(IOOBJECT_RELATION, IOCONTEXT_NORMAL, IOOP_HIT, 1, 0);
#elif PG_VERSION_NUM >= 160000
	pgstat_count_io_op(IOOBJECT_RELATION, IOCONTEXT_NORMAL, IOOP_HIT);
#endif
}

#endif
