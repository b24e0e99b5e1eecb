/*
 * parameters.h
 *	  The server's settings that bear on vacuum and replay, and a table's own.
 */
#ifndef UPKEEP_STATUS_FACTS_PARAMETERS_H
#define UPKEEP_STATUS_FACTS_PARAMETERS_H

typedef struct Parameter
{
	const char *name;
	const char *value;	/* in the setting's own unit */
	const char *source; /* as in pg_settings */
} Parameter;

typedef struct Parameters
{
	Parameter *items;
	int count;
} Parameters;

/* These give NULL, UNKNOWN or false for a setting that is absent, or hidden from our role. */
extern const Parameter *find_parameter(const Parameters *parameters, const char *name);
extern double parameter_number(const Parameters *parameters, const char *name);
extern bool parameter_is(const Parameters *parameters, const char *name, const char *value);

/* The options are a relation's storage parameters, as in "fillfactor=90,a=b", or NULL. */
extern bool has_option(const char *options, const char *name);
extern double option_number(const char *options, const char *name, double otherwise);
extern bool is_option_off(const char *options, const char *name);

#endif
