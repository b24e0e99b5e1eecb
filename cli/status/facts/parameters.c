/*
 * parameters.c
 *	  Looks up the server's settings, and a table's storage parameters.
 */
#include "postgres_fe.h"

#include "base/quantity.h"
#include "base/units.h"
#include "status/facts/parameters.h"

const Parameter *
find_parameter(const Parameters *parameters, const char *name)
{
	for (int i = 0; i < parameters->count; i++)
		if (strcmp(parameters->items[i].name, name) == 0)
			return &parameters->items[i];
	return NULL;
}

double
parameter_number(const Parameters *parameters, const char *name)
{
	const Parameter *parameter = find_parameter(parameters, name);

	return parameter != NULL ? strtod(parameter->value, NULL) : UNKNOWN;
}

bool
parameter_is(const Parameters *parameters, const char *name, const char *value)
{
	const Parameter *parameter = find_parameter(parameters, name);

	return parameter != NULL && strcmp(parameter->value, value) == 0;
}

/* The value runs up to the next comma.  The catalog keeps it as the user typed it. */
static const char *
option_value(const char *options, const char *name)
{
	size_t length = strlen(name);

	for (const char *next = options; next != NULL; next = strchr(next, ','))
	{
		next += *next == ',';
		if (strncmp(next, name, length) == 0 && next[length] == '=')
			return next + length + 1 + strspn(next + length + 1, SPACES);
	}
	return NULL;
}

bool
has_option(const char *options, const char *name)
{
	return option_value(options, name) != NULL;
}

double
option_number(const char *options, const char *name, double otherwise)
{
	const char *value = option_value(options, name);

	return value != NULL ? strtod(value, NULL) : otherwise;
}

/* The server takes any unambiguous start of "false", "no" or "off", and 0. */
bool
is_option_off(const char *options, const char *name)
{
	const char *value = option_value(options, name);

	return value != NULL && (strspn(value, "fFnN0") > 0 || pg_strncasecmp(value, "of", 2) == 0);
}
