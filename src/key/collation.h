/*
 * collation.h
 *		Whether a collation is still the one that its indexes were built with.
 */
#ifndef STRIDE_KEY_COLLATION_H
#define STRIDE_KEY_COLLATION_H

typedef enum CollationFault
{
	COLLATION_SOUND,	/* as far as the catalog can tell */
	COLLATION_OUTDATED, /* the recorded version is not the library's */
	COLLATION_MISSING	/* this machine lacks the locale */
} CollationFault;

/*
 * Opening a faulty collation gives a warning or an error, so only a comparison that stock would
 * make too may do that. This does not open it.
 */
extern CollationFault stride_collation_fault(Oid collation);

#endif
