/*
 * numeric.h
 *		Reads numeric values in place.
 *
 * The on-disk format is fixed by pg_upgrade but private to PostgreSQL's numeric.c, whose own
 * comparison copies every short-headed value first.
 */
#ifndef STRIDE_KEY_NUMERIC_H
#define STRIDE_KEY_NUMERIC_H

/* In ascending order. */
typedef enum NumericClass
{
	NUMERIC_CLASS_MINUS_INFINITY,
	NUMERIC_CLASS_NEGATIVE,
	NUMERIC_CLASS_ZERO,
	NUMERIC_CLASS_POSITIVE,
	NUMERIC_CLASS_INFINITY,
	NUMERIC_CLASS_NAN
} NumericClass;

/* Equal values have equal views, whatever their display scale. */
typedef struct NumericView
{
	const char *digits; /* base 10000, unaligned; neither the first nor the last is zero */
	int32 ndigits;
	int16 weight; /* the first digit's power of 10000 */
	uint8 class;
} NumericView;

static inline uint16
numeric_word(const char *words, int n)
{
	uint16 word;

	memcpy(&word, words + n * sizeof(word), sizeof(word));
	return word;
}

extern void stride_numeric_view(NumericView *view, const char *data, int length);
extern int stride_numeric_compare(const NumericView *a, const NumericView *b);

#endif
