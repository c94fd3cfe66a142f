/*
 * sample.h
 *		The times of some calls of a statement, and what two such samples say about its speed-up.
 */
#ifndef STRIDE_TRACKING_SAMPLE_H
#define STRIDE_TRACKING_SAMPLE_H

/* In microseconds. */
typedef struct Sample
{
	int64 calls;
	double total;
	double squares;
} Sample;

typedef struct Speedup
{
	double ratio; /* of the means; 0 unless both are known */
	double low;	  /* its confidence interval; both 0 unless there are enough calls */
	double high;
	bool is_conclusive;
} Speedup;

extern Speedup stride_estimate_speedup(const Sample *ours, const Sample *control);

#endif
