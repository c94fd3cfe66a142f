/*
 * visited.c
 *		The leaves that a scan has read, as a sparse bitmap.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "scan/visited.h"

#define BLOCKS_PER_WORD 64

/* Chosen small, as most scans read few leaves. The table grows. */
#define INITIAL_WORDS 8

typedef struct BlockWord
{
	uint64 bits;
	uint32 number;
	char status;
} BlockWord;

#define SH_PREFIX block_set
#define SH_ELEMENT_TYPE BlockWord
#define SH_KEY_TYPE uint32
#define SH_KEY number
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static inline uint64
bit_of(BlockNumber leaf)
{
	return UINT64CONST(1) << leaf % BLOCKS_PER_WORD;
}

bool
stride_was_visited(const VisitedLeaves *visited, BlockNumber leaf)
{
	BlockWord *word =
		visited->blocks != NULL ? block_set_lookup(visited->blocks, leaf / BLOCKS_PER_WORD) : NULL;

	return word != NULL && (word->bits & bit_of(leaf)) != 0;
}

pg_noinline void
stride_visit(VisitedLeaves *visited, BlockNumber leaf, MemoryContext context)
{
	BlockWord *word;
	bool found;

	if (visited->blocks == NULL)
		visited->blocks = block_set_create(context, INITIAL_WORDS, NULL);
	word = block_set_insert(visited->blocks, leaf / BLOCKS_PER_WORD, &found);
	word->bits = (found ? word->bits : 0) | bit_of(leaf);
}

void
stride_forget_visits(VisitedLeaves *visited)
{
	if (visited->blocks != NULL)
		block_set_destroy(visited->blocks);
	visited->blocks = NULL;
}
