/*
 * pause.h
 *		Points at which a test can hold a backend still, in test builds only.
 */
#ifndef STRIDE_BASE_PAUSE_H
#define STRIDE_BASE_PAUSE_H

#ifdef STRIDE_TEST_BUILD

extern void stride_define_pause_setting(void);

/* The caller holds no buffer lock. */
extern void stride_pause_point(const char *name);

#else

#define stride_define_pause_setting() ((void) 0)
#define stride_pause_point(name) ((void) 0)

#endif

#endif
