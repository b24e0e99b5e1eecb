/*
 * numbers.h
 *	  Carries the fields of structs between SQL and a probe, as arrays of float8.
 */
#ifndef UPKEEP_PROBE_NUMBERS_H
#define UPKEEP_PROBE_NUMBERS_H

#include "catalog/pg_type_d.h"
#include "utils/array.h"

static inline const double *
numbers_in(Datum datum, int count)
{
	ArrayType *array = DatumGetArrayTypeP(datum);

	if (ARR_ELEMTYPE(array) != FLOAT8OID || ARR_HASNULL(array) ||
		ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) != count)
		elog(ERROR, "expected an array of %d numbers", count);
	return (const double *) ARR_DATA_PTR(array);
}

static inline Datum
numbers_out(const double *numbers, int count)
{
	Datum *elements = palloc_array(Datum, count);

	for (int i = 0; i < count; i++)
		elements[i] = Float8GetDatum(numbers[i]);
	return PointerGetDatum(construct_array(elements, count, FLOAT8OID, sizeof(float8),
										   FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

#define NUMBERS(...)                                                                               \
	numbers_out((double[]) {__VA_ARGS__}, (int) lengthof(((double[]) {__VA_ARGS__})))

#endif
