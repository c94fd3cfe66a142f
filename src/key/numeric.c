/*
 * numeric.c
 *		Reads numeric values in place.
 */
#include "postgres.h"

#include "key/numeric.h"

/* The first word's top two bits select its format. */
#define FORMAT_MASK 0xC000
#define FORMAT_LONG_NEGATIVE 0x4000
#define FORMAT_SHORT 0x8000
#define FORMAT_SPECIAL 0xC000

#define SPECIAL_INFINITY 0xD000
#define SPECIAL_MINUS_INFINITY 0xF000

#define SHORT_NEGATIVE 0x2000
#define SHORT_WEIGHT_SIGN 0x0040
#define SHORT_WEIGHT_MAGNITUDE 0x003F

/* "data" is the value without its length word. */
void
stride_numeric_view(NumericView *view, const char *data, int length)
{
	uint16 header = numeric_word(data, 0);
	int first = 1;
	int end = length / (int) sizeof(uint16);
	int weight;
	bool negative;

	*view = (NumericView){.digits = data, .class = NUMERIC_CLASS_ZERO};
	switch (header & FORMAT_MASK)
	{
		case FORMAT_SPECIAL:
			if (header == SPECIAL_INFINITY)
				view->class = NUMERIC_CLASS_INFINITY;
			else if (header == SPECIAL_MINUS_INFINITY)
				view->class = NUMERIC_CLASS_MINUS_INFINITY;
			else
				view->class = NUMERIC_CLASS_NAN;
			return;
		case FORMAT_SHORT:
			negative = (header & SHORT_NEGATIVE) != 0;
			weight = (header & SHORT_WEIGHT_MAGNITUDE) - (header & SHORT_WEIGHT_SIGN);
			break;
		default:
			negative = (header & FORMAT_MASK) == FORMAT_LONG_NEGATIVE;
			weight = (int16) numeric_word(data, first++);
			break;
	}

	/* Stored values have no leading or trailing zero digits, so zero has no digits at all. */
	if (first >= end)
		return;

	view->digits = data + first * sizeof(uint16);
	view->ndigits = end - first;
	view->weight = (int16) weight;
	view->class = negative ? NUMERIC_CLASS_NEGATIVE : NUMERIC_CLASS_POSITIVE;
}

int
stride_numeric_compare(const NumericView *a, const NumericView *b)
{
	int shared = Min(a->ndigits, b->ndigits);
	int magnitude = a->weight - b->weight;

	if (a->class != b->class)
		return a->class - b->class;

	for (int i = 0; magnitude == 0 && i < shared; i++)
		magnitude = numeric_word(a->digits, i) - numeric_word(b->digits, i);
	if (magnitude == 0)
		magnitude = a->ndigits - b->ndigits;
	return a->class == NUMERIC_CLASS_NEGATIVE ? -magnitude : magnitude;
}
