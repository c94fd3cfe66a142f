/*
 * labels.h
 *		Numbers that sort as an enum's labels do.
 */
#ifndef STRIDE_KEY_LABELS_H
#define STRIDE_KEY_LABELS_H

/* A label gets an even OID only if that sorts it rightly among the other even ones. */
#define label_sorts_by_oid(label) ((label) % 2 == 0)

/*
 * Like stock's comparison, this reads the catalog only for a label that ADD VALUE has put between
 * others. Such a label's order can change, so it may only suggest a position.
 */
extern uint64 stride_label_order(Oid label);

#endif
