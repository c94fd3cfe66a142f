/*
 * advice.h
 *		Differences between majors in telling the kernel of coming reads.
 */
#ifndef STRIDE_COMPAT_ADVICE_H
#define STRIDE_COMPAT_ADVICE_H

#include <fcntl.h>

#include "storage/fd.h"
#include "storage/smgr.h"
#include "utils/rel.h"

/* Direct I/O bypasses the kernel's cache, which is all that advice fills. */
static inline bool
kernel_takes_advice(void)
{
#if !defined(USE_PREFETCH)
	return false;
#elif PG_VERSION_NUM >= 160000
	return (io_direct_flags & IO_DIRECT_DATA) == 0;
#else
	return true;
#endif
}

/*
 * Before 17 the storage manager advises one block at a time, so a longer run goes through a
 * descriptor of our own. It is transient: an error closes it.
 */
typedef struct AdviceChannel
{
	Relation relation;
	BlockNumber segment;
	int descriptor; /* -1 if none is open */
} AdviceChannel;

#define advice_channel(relation) ((AdviceChannel){(relation), 0, -1})

static inline void
advice_channel_close(AdviceChannel *channel)
{
	if (channel->descriptor >= 0)
		CloseTransientFile(channel->descriptor);
	channel->descriptor = -1;
}

/* Does the slow part of getting ready to advise a run. */
static inline void
advice_channel_prepare(AdviceChannel *channel, BlockNumber first, int count)
{
#if PG_VERSION_NUM < 170000 && defined(USE_PREFETCH)
	char path[MAXPGPATH];
	char *base;

	if (count == 1 || (channel->descriptor >= 0 && channel->segment == first / RELSEG_SIZE))
		return;
	advice_channel_close(channel);
	channel->segment = first / RELSEG_SIZE;
#if PG_VERSION_NUM >= 160000
	base = relpath(RelationGetSmgr(channel->relation)->smgr_rlocator, MAIN_FORKNUM);
#else
	base = relpath(RelationGetSmgr(channel->relation)->smgr_rnode, MAIN_FORKNUM);
#endif
	if (channel->segment == 0)
		strlcpy(path, base, sizeof(path));
	else
		snprintf(path, sizeof(path), "%s.%u", base, channel->segment);
	pfree(base);
	channel->descriptor = OpenTransientFile(path, O_RDONLY | PG_BINARY);
	if (channel->descriptor < 0)
		elog(DEBUG2, "pg_stride could not open file \"%s\": %m", path);
#endif
}

/* The run exists, lies within one segment, and has been prepared. */
static inline void
advice_channel_send(AdviceChannel *channel, BlockNumber first, int count)
{
#if PG_VERSION_NUM >= 170000
	smgrprefetch(RelationGetSmgr(channel->relation), MAIN_FORKNUM, first, count);
#elif defined(USE_PREFETCH)
	if (count == 1)
		smgrprefetch(RelationGetSmgr(channel->relation), MAIN_FORKNUM, first);
	else if (channel->descriptor >= 0)
		(void) posix_fadvise(channel->descriptor, (off_t) (first % RELSEG_SIZE) * BLCKSZ,
							 (off_t) count * BLCKSZ, POSIX_FADV_WILLNEED);
#endif
}

#endif
