/*
 * hosts.h
 *	  The user's list of hosts, for a command that visits each of them.
 */
#ifndef UPKEEP_CLIENT_HOSTS_H
#define UPKEEP_CLIENT_HOSTS_H

#include "client/options.h"

/* These mean what they do to libpq.  The first two may be empty. */
typedef struct Address
{
	const char *host;
	const char *hostaddr;
	const char *port;
} Address;

typedef struct HostList
{
	Address *items; /* at least one */
	int count;
	bool has_password;	 /* one that libpq would give to any host, unlike those of ~/.pgpass */
	bool needs_override; /* some option beyond -h and -p would choose the server too */
} HostList;

/* Reads the list from wherever libpq would, without connecting.  It exits on bad input. */
extern HostList read_host_list(const CommonOptions *options);

/* The user's options, made to lead to this address alone.  The database may be NULL. */
extern CommonOptions options_for_address(const CommonOptions *options, const HostList *list,
										 Address address, const char *database);

/* As in "db1:5432".  It is not printable. */
extern const char *address_name(Address address);

#endif
