/*
 * version.h
 *	  What every command prints for --version.
 */
#ifndef UPKEEP_BASE_VERSION_H
#define UPKEEP_BASE_VERSION_H

#define VERSION_LINE "pg_upkeep " UPKEEP_VERSION " (PostgreSQL " PG_VERSION ")"

#endif
