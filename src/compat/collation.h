/*
 * collation.h
 *		Differences between majors in collations.
 */
#ifndef STRIDE_COMPAT_COLLATION_H
#define STRIDE_COMPAT_COLLATION_H

#include "catalog/pg_collation.h"
#include "utils/pg_locale.h"

/* Where the catalogs name the locale of a provider other than the C library. */
#if PG_VERSION_NUM >= 170000
#define COLLATION_LOCALE_FIELD Anum_pg_collation_colllocale
#define DATABASE_LOCALE_FIELD Anum_pg_database_datlocale
#else
#define COLLATION_LOCALE_FIELD Anum_pg_collation_colliculocale
#define DATABASE_LOCALE_FIELD Anum_pg_database_daticulocale
#endif

static inline bool
collation_is_bytewise(Oid collation)
{
#if PG_VERSION_NUM >= 180000
	return collation == C_COLLATION_OID || pg_newlocale_from_collation(collation)->collate_is_c;
#else
	return lc_collate_is_c(collation);
#endif
}

static inline bool
collation_is_deterministic(Oid collation)
{
	pg_locale_t locale = pg_newlocale_from_collation(collation);

	/* Before 18, a default collation from the C library has no locale object. */
	return locale == NULL || locale->deterministic;
}

/*
 * Writes the sort key of a NUL-terminated string and returns its length. The output is undefined
 * unless that is less than "capacity".
 */
static inline size_t
collation_sort_key(Oid collation, const char *string, char *output, size_t capacity)
{
	pg_locale_t locale = pg_newlocale_from_collation(collation);

#if PG_VERSION_NUM >= 180000
	return pg_strnxfrm(output, capacity, string, strlen(string), locale);
#else
	/* 16 and 17 have pg_strnxfrm too, but compile out its support for the C library. */
	if (locale == NULL)
		return strxfrm(output, string, capacity);
#ifdef USE_ICU
	if (locale->provider == COLLPROVIDER_ICU)
	{
#if PG_VERSION_NUM >= 160000
		return pg_strnxfrm(output, capacity, string, strlen(string), locale);
#else
		UChar *wide;
		int32_t length = icu_to_uchar(&wide, string, strlen(string));
		int32_t size = 0;
		UErrorCode status = U_ZERO_ERROR;

		/* The server's collator may belong to another version of ICU than the one we link. */
		UCollator *collator = ucol_open(locale->info.icu.locale, &status);

		if (U_SUCCESS(status))
		{
			size = ucol_getSortKey(collator, wide, length, (uint8_t *) output, (int32_t) capacity);
			ucol_close(collator);
		}
		pfree(wide);
		return size > 0 ? (size_t) size - 1 : capacity;
#endif
	}
#endif
#if PG_VERSION_NUM >= 170000 || defined(HAVE_LOCALE_T)
	if (locale->provider == COLLPROVIDER_LIBC)
		return strxfrm_l(output, string, capacity, locale->info.lt);
#endif
	return capacity;
#endif
}

#endif
