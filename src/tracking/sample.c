/*
 * sample.c
 *		The times of some calls of a statement, and what two such samples say about its speed-up.
 */
#include "postgres.h"

#include <math.h>

#include "tracking/sample.h"

/* Chosen: the usual least number for which a mean is taken to be normally distributed. */
#define FEWEST_CALLS 30

/* Derived: a two-sided interval of 99%, since a user looks at many statements at once. */
#define STANDARD_ERRORS 2.576

/* Chosen: two connections may differ by this much for reasons of their own. */
#define NO_DIFFERENCE 1.05

/* The variance of one call, divided by the mean's square. */
static double
spread_of(const Sample *sample)
{
	double calls = (double) sample->calls;

	return Max(calls * sample->squares / (sample->total * sample->total) - 1, 0) * calls /
		   (calls - 1);
}

/*
 * The same of the mean. A sample may yet have to meet the rare slow calls that the other has had,
 * so it counts as no steadier than both together.
 */
static double
relative_variance(const Sample *sample, const Sample *other)
{
	double calls = (double) sample->calls;
	double share = calls / (calls + (double) other->calls);
	double pooled = share * spread_of(sample) + (1 - share) * spread_of(other);

	return Max(spread_of(sample), pooled) / calls;
}

/* The logarithm of a ratio of means has about the sum of their relative variances. */
Speedup
stride_estimate_speedup(const Sample *ours, const Sample *control)
{
	Speedup speedup = {0};
	double margin;

	if (ours->calls == 0 || control->calls == 0 || ours->total <= 0 || control->total <= 0)
		return speedup;
	speedup.ratio =
		(control->total / (double) control->calls) / (ours->total / (double) ours->calls);
	if (ours->calls < FEWEST_CALLS || control->calls < FEWEST_CALLS)
		return speedup;

	margin = exp(STANDARD_ERRORS *
				 sqrt(relative_variance(ours, control) + relative_variance(control, ours)));
	speedup.low = speedup.ratio / margin;
	speedup.high = speedup.ratio * margin;
	speedup.is_conclusive =
		speedup.low > NO_DIFFERENCE || speedup.high < 1 / NO_DIFFERENCE || margin < NO_DIFFERENCE;
	return speedup;
}
