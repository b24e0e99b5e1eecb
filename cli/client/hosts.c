/*
 * hosts.c
 *	  The user's list of hosts, for a command that visits each of them.
 *
 * The list may come from -h, a connection string, a service file or the environment.
 * Only libpq knows which of those prevails, so we ask it.
 */
#include "postgres_fe.h"

#include "base/fail.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "client/hosts.h"
#include "client/server.h"
#include "client/values.h"

#define INVALID_CHOICE "none of these"

/*
 * libpq shows the options that it has settled on only for a connection.  With an invalid
 * value for one of them, it gives up before it has looked up a name or opened a socket.
 */
static PQconninfoOption *
settle_options(const CommonOptions *options)
{
	const char *keywords[] = {"host", "port", "user", "dbname", "load_balance_hosts", NULL};
	const char *values[] = {options->host,	 options->port,	 options->user,
							options->dbname, INVALID_CHOICE, NULL};
	PGconn *unmade = must_have(PQconnectStartParams(keywords, values, true));
	PQconninfoOption *settled = must_have(PQconninfo(unmade));

	if (strcmp(option_value(settled, "load_balance_hosts"), INVALID_CHOICE) != 0)
		fail(connection_error(unmade), "Check what -d and PGSERVICE name.");
	PQfinish(unmade);
	return settled;
}

/* An empty item stands for the default, except after a comma at the end. */
static WordList
split_list(const char *text)
{
	WordList words = {0};

	do
	{
		int length;

		text += strspn(text, " \t");
		length = (int) strcspn(text, ",");
		if (*text == '\0')
			break;
		*append_item(words.items, words.count) = trim_value(format("%.*s", length, text));
		text += length;
	} while (*text++ == ',');
	return words;
}

/* In a URI, a last host without a port leaves a comma at the end of the ports. */
static WordList
split_ports(const char *text, int hosts)
{
	WordList ports = split_list(text);

	if (text[0] != '\0' && text[strlen(text) - 1] == ',' && ports.count + 1 == hosts)
		*append_item(ports.items, ports.count) = "";
	return ports;
}

/* A list of one holds for every entry. */
static const char *
item_at(WordList words, int position)
{
	return words.count == 0 ? "" : words.items[words.count == 1 ? 0 : position];
}

HostList
read_host_list(const CommonOptions *options)
{
	PQconninfoOption *settled = settle_options(options);
	const char *wanted = option_value(settled, "target_session_attrs");
	WordList hosts = split_list(option_value(settled, "host"));
	WordList addresses = split_list(option_value(settled, "hostaddr"));
	WordList ports = split_ports(option_value(settled, "port"), Max(hosts.count, addresses.count));
	int count = Max(Max(hosts.count, addresses.count), Max(ports.count, 1));
	HostList list = {
		.has_password = option_value(settled, "password")[0] != '\0',
		.needs_override = addresses.count > 0 || (wanted[0] != '\0' && strcmp(wanted, "any") != 0),
	};

	PQconninfoFree(settled);
	if ((hosts.count > 1 && hosts.count != count) || (ports.count > 1 && ports.count != count) ||
		(addresses.count > 0 &&
		 addresses.count < Max(hosts.count, addresses.count > 1 ? count : 1)))
		usage_error("the lists of hosts, addresses and ports differ in length");
	for (int i = 0; i < count; i++)
		*append_item(list.items, list.count) = (Address){
			item_at(hosts, i),
			item_at(addresses, i),
			item_at(ports, i)[0] != '\0' ? item_at(ports, i) : DEF_PGPORT_STR,
		};
	return list;
}

/* An empty value overrules the environment and a service file only within a connection string. */
static const char *
string_for_address(const CommonOptions *options, const HostList *list, Address address,
				   const char *database)
{
	PQExpBuffer string = as_connection_string(options->dbname);

	if (database == NULL && !is_connection_string(options->dbname))
		database = options->dbname;
	if (database == NULL && options->dbname == NULL && !getenv("PGDATABASE") &&
		!getenv("PGSERVICE"))
		database = MAINTENANCE_DATABASE;
	if (database != NULL)
		append_option(string, "dbname", database);
	append_option(string, "host", address.host);
	append_option(string, "port", address.port);
	if (list->needs_override)
	{
		append_option(string, "hostaddr", address.hostaddr);
		append_option(string, "target_session_attrs", "any");
	}
	return string->data;
}

CommonOptions
options_for_address(const CommonOptions *options, const HostList *list, Address address,
					const char *database)
{
	CommonOptions narrowed = *options;

	if (list->needs_override || address.host[0] == '\0' || is_connection_string(options->dbname) ||
		is_connection_string(database))
	{
		narrowed.host = narrowed.port = NULL;
		narrowed.dbname = string_for_address(options, list, address, database);
		return narrowed;
	}
	narrowed.host = address.host;
	narrowed.port = address.port;
	if (database != NULL)
		narrowed.dbname = database;
	return narrowed;
}

const char *
address_name(Address address)
{
	const char *host = address.hostaddr[0] != '\0' ? address.hostaddr : address.host;

	if (host[0] == '\0')
		return format("[local]:%s", address.port);
	return format(strchr(host, ':') != NULL ? "[%s]:%s" : "%s:%s", host, address.port);
}
