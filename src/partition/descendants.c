/*
 * descendants.c
 *		Goes through the partitions, at all levels, that some conditions keep.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"

#include "partition/descendants.h"
#include "partition/prune.h"

static void
walk_level(DescendantWalk *walk, Relation table, Relation top, const Bitmapset *children)
{
	PartitionDesc partitions = walk->directory != NULL
								   ? PartitionDirectoryLookup(walk->directory, table)
								   : RelationGetPartitionDesc(table, true);

	check_stack_depth();
	if (children == NULL)
	{
		KeyTests *key = stride_find_key_tests(&walk->conditions, table, top);

		walk->value_kinds_met |= key->value_kinds;
		children = stride_prune(key, partitions, stride_evaluate_key, &walk->value_kinds).members;
	}
	for (int i = -1; (i = bms_next_member(children, i)) >= 0;)
	{
		Relation child;

		CHECK_FOR_INTERRUPTS();
		if (!walk->visit(partitions->oids[i], partitions->is_leaf[i], walk->argument) ||
			partitions->is_leaf[i] ||
			(child = try_table_open(partitions->oids[i], walk->lock_mode)) == NULL)
			continue;
		walk_level(walk, child, top, NULL);
		table_close(child, NoLock);
	}
}

/*
 * The order is the one in which stock locks: by bounds, each partition followed by its own. The
 * table must be locked. "children", if not null, are the positions that its own pruning has left.
 */
void
stride_walk_descendants(DescendantWalk *walk, Oid table, const Bitmapset *children)
{
	Relation top = table_open(table, NoLock);

	walk_level(walk, top, top, children);
	table_close(top, NoLock);
}

List *
stride_oid_set(List *oids)
{
	List *set = list_copy(oids);

	list_sort(set, list_oid_cmp);
	return set;
}

bool
stride_oid_set_has(const List *set, Oid oid)
{
	int low = 0;
	int high = list_length(set);

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (list_nth_oid(set, middle) < oid)
			low = middle + 1;
		else
			high = middle;
	}
	return low < list_length(set) && list_nth_oid(set, low) == oid;
}
