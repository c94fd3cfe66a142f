/*
 * vector.h
 *		Counts the elements of an array that are less than a value, 16 bytes at a time.
 *
 * In a sorted array that count is the value's rank, found without a branch to mispredict. Arrays
 * are padded to whole vectors with the type's greatest value.
 */
#ifndef STRIDE_BASE_VECTOR_H
#define STRIDE_BASE_VECTOR_H

#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__) && defined(__ARM_NEON)
#include <arm_neon.h>
#endif

#define INT16_LANES 8
#define INT32_LANES 4

static inline int
count_less_int16_portable(const int16 *array, int length, int16 value)
{
	int count = 0;

	for (int i = 0; i < length; i++)
		count += array[i] < value;
	return count;
}

static inline int
count_less_int32_portable(const int32 *array, int length, int32 value)
{
	int count = 0;

	for (int i = 0; i < length; i++)
		count += array[i] < value;
	return count;
}

/* A comparison sets a lane to -1, so subtracting its result counts. */
#if defined(__SSE2__)

static inline int
sum_int32_lanes(__m128i lanes)
{
	lanes = _mm_add_epi32(lanes, _mm_srli_si128(lanes, 8));
	return _mm_cvtsi128_si32(_mm_add_epi32(lanes, _mm_srli_si128(lanes, 4)));
}

static inline int
count_less_int16(const int16 *array, int length, int16 value)
{
	__m128i wanted = _mm_set1_epi16(value);
	__m128i counts = _mm_setzero_si128();

	for (int i = 0; i < length; i += INT16_LANES)
		counts = _mm_sub_epi16(
			counts, _mm_cmplt_epi16(_mm_loadu_si128((const __m128i *) (array + i)), wanted));
	return sum_int32_lanes(_mm_madd_epi16(counts, _mm_set1_epi16(1)));
}

static inline int
count_less_int32(const int32 *array, int length, int32 value)
{
	__m128i wanted = _mm_set1_epi32(value);
	__m128i counts = _mm_setzero_si128();

	for (int i = 0; i < length; i += INT32_LANES)
		counts = _mm_sub_epi32(
			counts, _mm_cmplt_epi32(_mm_loadu_si128((const __m128i *) (array + i)), wanted));
	return sum_int32_lanes(counts);
}

#elif defined(__aarch64__) && defined(__ARM_NEON)

static inline int
count_less_int16(const int16 *array, int length, int16 value)
{
	int16x8_t wanted = vdupq_n_s16(value);
	uint16x8_t counts = vdupq_n_u16(0);

	for (int i = 0; i < length; i += INT16_LANES)
		counts = vsubq_u16(counts, vcltq_s16(vld1q_s16(array + i), wanted));
	return vaddvq_u16(counts);
}

static inline int
count_less_int32(const int32 *array, int length, int32 value)
{
	int32x4_t wanted = vdupq_n_s32(value);
	uint32x4_t counts = vdupq_n_u32(0);

	for (int i = 0; i < length; i += INT32_LANES)
		counts = vsubq_u32(counts, vcltq_s32(vld1q_s32(array + i), wanted));
	return (int) vaddvq_u32(counts);
}

#else

#define count_less_int16 count_less_int16_portable
#define count_less_int32 count_less_int32_portable

#endif

#endif
