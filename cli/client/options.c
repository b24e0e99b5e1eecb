/*
 * options.c
 *	  The command line that status, vacuum and rescue share.
 *
 * An argument may hold a password, so no message repeats one that we could not
 * make sense of.
 */
#include "postgres_fe.h"

#include "base/fail.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/version.h"
#include "client/options.h"
#include "client/values.h"

enum
{
	OPTION_ENGINE = 256,
	OPTION_HELP
};

static const struct option common_options[] = {
	{"dbname", required_argument, NULL, 'd'},
	{"echo", no_argument, NULL, 'e'},
	{"engine", required_argument, NULL, OPTION_ENGINE},
	{"help", no_argument, NULL, OPTION_HELP},
	{"host", required_argument, NULL, 'h'},
	{"no-password", no_argument, NULL, 'w'},
	{"password", no_argument, NULL, 'W'},
	{"port", required_argument, NULL, 'p'},
	{"username", required_argument, NULL, 'U'},
	{"version", no_argument, NULL, 'V'},
};

static const char common_help[] =
	"      --engine=auto|on|off     use pg_upkeep's VACUUM engine (auto: if possible)\n"
	"  -e, --echo                   show the statements sent to the server\n"
	"  -V, --version                output version information, then exit\n"
	"  -?, --help                   show this help, then exit\n"
	"\nConnection options:\n"
	"  -d, --dbname=DBNAME          database name or connection string\n"
	"  -h, --host=HOSTNAME          database server host or socket directory\n"
	"  -p, --port=PORT              database server port\n"
	"  -U, --username=USERNAME      user name to connect as\n"
	"  -w, --no-password            never prompt for password\n"
	"  -W, --password               force password prompt\n";

bool
is_connection_string(const char *dbname)
{
	return dbname != NULL && (strchr(dbname, '=') != NULL || strstr(dbname, "://") != NULL);
}

/* An unencoded @ or / in a URI's password turns part of it into a host, port or database. */
static bool
has_stray_password(const char *dbname)
{
	const char *rest = strstr(dbname, "://");
	const char *last_at = NULL;

	if (rest == NULL || memchr(dbname, '=', rest - dbname) != NULL)
		return false;
	rest += strlen("://");
	for (const char *next = rest; *next != '\0' && *next != '='; next++)
		if (*next == '@')
			last_at = next;
	return last_at != NULL && rest + strcspn(rest, "@/") < last_at;
}

/* We do not pass libpq's complaint on, because it quotes the string, password and all. */
void
check_connection_string(const char *dbname)
{
	PQconninfoOption *parsed;
	char *complaint = NULL;

	if (!is_connection_string(dbname))
		return;
	parsed = PQconninfoParse(dbname, &complaint);
	if (parsed == NULL && complaint == NULL)
		out_of_memory();
	if (parsed == NULL || has_stray_password(dbname))
		fail("the connection string is not valid",
			 "Write \"host=... dbname='...'\", or a percent-encoded postgresql:// URI.");
	PQconninfoFree(parsed);
}

/* An option that is added to a released command must not take the abbreviations of the others. */
static bool
is_latecomer(const char *name)
{
	static const char *const names[] = {
		"due",			"exclude-database", "exclude-table", "format",		 "max-holder-time",
		"max-slowdown", "max-wal-rate",		"max-waste",	 "skip-standby", "this-node",
	};

	for (int i = 0; i < lengthof(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

/* Returns the one option that begins so and is no latecomer, or NULL. */
static const struct option *
find_abbreviated(const struct option *options, int count, const char *start)
{
	const struct option *found = NULL;

	for (int i = 0; i < count; i++)
	{
		if (strncmp(options[i].name, start, strlen(start)) != 0 || is_latecomer(options[i].name))
			continue;
		if (found != NULL)
			return NULL;
		found = &options[i];
	}
	return found;
}

/* getopt prefers a whole name, so each abbreviation that a latecomer shares becomes one. */
static const struct option *
merge_options(const struct option *own)
{
	struct option *all = NULL;
	int count = 0;

	for (int i = 0; i < lengthof(common_options); i++)
		*append_item(all, count) = common_options[i];
	for (; own->name != NULL; own++)
		*append_item(all, count) = *own;

	for (int i = 0, named = count; i < named; i++)
		for (int length = 1; is_latecomer(all[i].name) && all[i].name[length] != '\0'; length++)
		{
			const char *start = format("%.*s", length, all[i].name);
			const struct option *earlier = find_abbreviated(all, named, start);
			struct option alias;

			if (earlier == NULL)
				continue;
			alias = (struct option){start, earlier->has_arg, earlier->flag, earlier->val};
			*append_item(all, count) = alias;
		}
	*append_item(all, count) = *own;
	return all;
}

static const char *
option_name(const struct option *options, int option)
{
	for (; options->name != NULL; options++)
		if (options->val == option)
			return format("--%s", options->name);
	return NULL;
}

static bool
has_optional_value(const struct option *options, int option)
{
	for (; options->name != NULL; options++)
		if (options->val == option)
			return options->has_arg == optional_argument;
	return false;
}

static void
reject_option(const struct option *options, const char *argument)
{
	const char *known = option_name(options, optopt);

	if (known != NULL)
		usage_error(format("%s takes no value", known));
	if (optopt != 0)
		argument = format("-%c", optopt);
	argument = format("%.*s", (int) strcspn(argument, "="), argument);
	usage_error(format("unknown or ambiguous option \"%s\"", printable(argument)));
}

static bool
accept_common_option(CommonOptions *common, int option, const char *name)
{
	if (option == 'd')
		common->dbname = optarg;
	else if (option == 'h')
		common->host = optarg;
	else if (option == 'p')
		common->port = optarg;
	else if (option == 'U')
		common->user = optarg;
	else if (option == 'e')
		common->echo = true;
	else if (option == 'w' || option == 'W')
	{
		common->never_prompt = option == 'w';
		common->always_prompt = option == 'W';
	}
	else if (option == OPTION_ENGINE)
		common->engine = parse_choice(name, optarg, "auto|on|off");
	else
		return false;
	return true;
}

void
parse_command_line(int argc, char **argv, const CommandLine *command, CommonOptions *common,
				   void *settings)
{
	const struct option *options = merge_options(command->options);
	const char *letters = format(":d:eh:p:U:VwW%s", command->letters);
	int option;

	name_command(argv[0]);
	while ((option = getopt_long(argc, argv, letters, options, NULL)) != -1)
	{
		const char *name = option_name(options, option);

		/*
		 * getopt sees an optional value only after "=".  All of ours are durations,
		 * so we also take a next word that looks like one.
		 */
		if (optarg == NULL && has_optional_value(options, option) && optind < argc &&
			looks_like_duration(argv[optind]))
			optarg = argv[optind++];

		if (option == OPTION_HELP || (option == '?' && optopt == '?'))
		{
			printf("%s%s", command->help, common_help);
			exit(EXIT_CLEAN);
		}
		else if (option == 'V')
		{
			puts(VERSION_LINE);
			exit(EXIT_CLEAN);
		}
		else if (option == ':')
			usage_error(format("%s needs a value", option_name(options, optopt)));
		else if (option == '?')
			reject_option(options, argv[optind - 1]);
		else if (!accept_common_option(common, option, name))
			command->accept(settings, option, name, optarg);

		if (optarg != NULL && optind < argc)
			check_for_split_value(name, optarg, optarg == argv[optind - 1], argv[optind]);
	}

	if (optind < argc && common->dbname == NULL)
		common->dbname = argv[optind++];
	if (optind < argc)
		usage_error("too many command-line arguments");
	check_connection_string(common->dbname);
}

static const char *
public_dbname(const char *dbname, const char *database)
{
	PQExpBuffer out = scratch_buffer();

	if (is_connection_string(dbname))
	{
		PQconninfoOption *parsed = must_have(PQconninfoParse(dbname, NULL));

		/* libpq marks the options that are secret. */
		for (PQconninfoOption *each = parsed; each != NULL && each->keyword != NULL; each++)
			if (each->val != NULL && each->dispchar[0] == '\0' &&
				(database == NULL || strcmp(each->keyword, "dbname") != 0))
				appendPQExpBuffer(out, " %s=%s", each->keyword, conninfo_value(each->val));
		PQconninfoFree(parsed);
	}
	else if (database == NULL)
		return dbname;
	else if (!is_connection_string(database))
		return database;

	if (database != NULL)
		appendPQExpBuffer(out, " dbname=%s", conninfo_value(database));
	return out->len > 0 ? out->data + 1 : NULL;
}

const char *
suggest_command(const CommonOptions *common, const char *command, const char *database)
{
	const char *flags[] = {"-h", "-p", "-U", "-d"};
	const char *values[] = {common->host, common->port, common->user,
							public_dbname(common->dbname, database)};
	PQExpBuffer out = scratch_buffer();

	appendPQExpBuffer(out, "pg_upkeep %s", command);
	for (int i = 0; i < lengthof(flags); i++)
		if (values[i] != NULL)
			appendPQExpBuffer(out, " %s %s", flags[i], shell_word(values[i]));
	if (common->engine != ENGINE_AUTO)
		appendPQExpBuffer(out, " --engine=%s", common->engine == ENGINE_ON ? "on" : "off");
	return out->data;
}
