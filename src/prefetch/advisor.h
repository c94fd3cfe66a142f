/*
 * advisor.h
 *		Tells the kernel which blocks of a relation a scan will read, and decides how far ahead.
 */
#ifndef STRIDE_PREFETCH_ADVISOR_H
#define STRIDE_PREFETCH_ADVISOR_H

#include "storage/block.h"
#include "utils/relcache.h"

/* In blocks. Chosen to exceed what a device's queue usually holds. */
#define MAX_DISTANCE 512

/* All zeros is a valid idle state. Everything is counted in blocks. */
typedef struct Advisor
{
	int distance;		 /* how far ahead of the scan advice should reach; 0 when idle */
	int max_distance;	 /* 0 until first started, -1 if advice is off */
	int vain_effort;	 /* that started no I/O, since the distance last changed */
	int backoff;		 /* how far the scan must go before the advisor starts again */
	int last_backoff;	 /* each is longer, while starting proves needless */
	BlockNumber nblocks; /* the relation has at least this many */
	BlockNumber last_block;
	int ascent;	 /* length of the run of ascending neighbours that ends in "last_block" */
	bool gapped; /* that run's last step passed over a block */
} Advisor;

/*
 * After the scan, now at "block", has had to read a page. Returns false if advice is off, or
 * backing off.
 */
extern bool stride_advisor_start(Advisor *advisor, Relation relation, BlockNumber block);

/*
 * Takes the next blocks that the scan will need, in that order, and adapts the distance; "nspared"
 * more were looked at and will not be needed. Reorders "blocks". Returns how many it advised.
 */
extern int stride_advise(Advisor *advisor, Relation relation, BlockNumber *blocks, int count,
						 int nspared);

/* Whether a block exists. Our lock on the relation keeps it from shrinking. */
extern bool stride_advisor_has_block(Advisor *advisor, Relation relation, BlockNumber block);

/* Derived: a new index of five levels has at most four inner pages between two leaves. */
#define LONGEST_SEQUENTIAL_RISE 5

/* Whether three blocks ascend as a sequence, with at most one gap. */
static inline bool
blocks_ascend(BlockNumber first, BlockNumber second, BlockNumber third)
{
	return first < second && second < third && (second - first == 1 || third - second == 1) &&
		   third - first <= LONGEST_SEQUENTIAL_RISE + 1;
}

#endif
