/*
 * meter.h
 *		Counts a plan's work against an allowance, in the planner's units.
 *
 * A scan whose meter has run out ends at once. Whoever set the meter must then discard what the
 * plan returns, since it lacks rows.
 */
#ifndef STRIDE_BASE_METER_H
#define STRIDE_BASE_METER_H

#include "executor/instrument.h"

typedef struct Meter
{
	double allowance;
	double left;
	double page_cost;	/* of a leaf, or of a table's page that is reached through one */
	double lookup_cost; /* of any other buffer: an inner page's, or one that a join reads */
	double entry_cost;
	const char *stopped_by; /* why the plan was abandoned; NULL while it runs */

	double rate;   /* what buffers are being charged at */
	int64 buffers; /* the backend's count, as far as it has been charged */
} Meter;

/* Charges for the buffers used so far, and later ones at "rate". Returns the previous rate. */
static inline double
meter_set_rate(Meter *meter, double rate)
{
	int64 buffers = pgBufferUsage.shared_blks_hit + pgBufferUsage.shared_blks_read +
					pgBufferUsage.local_blks_hit + pgBufferUsage.local_blks_read;
	double previous = meter->rate;

	meter->left -= (double) (buffers - meter->buffers) * previous;
	meter->buffers = buffers;
	meter->rate = rate;
	return previous;
}

/* For work that has proved useful. Nothing can be saved up for later. */
static inline void
meter_refund(Meter *meter, double cost)
{
	meter->left = Min(meter->left + cost, meter->allowance);
}

static inline void
meter_stop(Meter *meter, const char *reason)
{
	if (meter->stopped_by == NULL)
		meter->stopped_by = reason;
}

/* Returns whether the plan may go on. */
static inline bool
meter_charge(Meter *meter, double cost)
{
	meter->left -= cost;
	meter_set_rate(meter, meter->rate);
	if (unlikely(meter->left < 0))
		meter_stop(meter, "work limit");
	return meter->stopped_by == NULL;
}

#endif
