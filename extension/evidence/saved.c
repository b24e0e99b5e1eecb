/*
 * saved.c
 *	  Carries a piece of shared memory over a clean restart of the server.
 *
 * Each piece has a file in pg_stat: a header, and then the bytes as they are.  The
 * file is removed once it has been read, so a crash or a base backup starts afresh.
 * This runs in the postmaster, where an error would stop the server, so whatever goes
 * wrong is only logged.
 */
#include "postgres.h"

#include <unistd.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "port/pg_crc32c.h"
#include "storage/fd.h"
#include "storage/ipc.h"

#include "evidence/saved.h"

#define MAGIC 0x55504B53

typedef struct Header
{
	uint32 magic;
	uint32 version;
	uint32 size;
	pg_crc32c checksum; /* of the data */
} Header;

static char *
path_of(const SavedPart *part)
{
	return psprintf(PGSTAT_STAT_PERMANENT_DIRECTORY "/pg_upkeep_%s.stat", part->name);
}

static Header
header_for(const SavedPart *part, const void *data)
{
	Header header = {MAGIC, part->version, part->size, .checksum = 0};

	INIT_CRC32C(header.checksum);
	COMP_CRC32C(header.checksum, data, part->size);
	FIN_CRC32C(header.checksum);
	return header;
}

/* Returns what is wrong with the file, or NULL. */
static const char *
read_file(FILE *file, const SavedPart *part, void *data)
{
	Header found;
	Header expected;

	if (fread(&found, sizeof(found), 1, file) != 1 || found.magic != MAGIC)
		return "it is damaged";
	if (found.version != part->version)
		return "another release wrote it";
	if (fread(data, part->size, 1, file) != 1)
		return "it is damaged";
	expected = header_for(part, data);
	return memcmp(&found, &expected, sizeof(Header)) == 0 ? NULL : "it is damaged";
}

static void
load(const SavedPart *part)
{
	char *path = path_of(part);
	FILE *file = AllocateFile(path, PG_BINARY_R);
	const char *problem;
	void *data;

	if (file == NULL)
	{
		if (errno != ENOENT)
			ereport(LOG, errcode_for_file_access(), errmsg("could not read file \"%s\": %m", path));
		return;
	}

	data = palloc(part->size);
	problem = read_file(file, part, data);
	FreeFile(file);
	if (problem == NULL)
		memcpy(part->data, data, part->size);
	else
		ereport(LOG, errmsg("pg_upkeep: ignoring file \"%s\", because %s", path, problem));
	pfree(data);
	(void) durable_unlink(path, LOG);
}

/* After a crash the memory may be damaged.  A file that is cut short fails its checksum. */
static void
save(int code, Datum argument)
{
	const SavedPart *part = (const SavedPart *) DatumGetPointer(argument);
	Header header;
	char *path;
	FILE *file;
	bool is_written;

	if (code != 0)
		return;
	header = header_for(part, part->data);
	path = path_of(part);
	file = AllocateFile(path, PG_BINARY_W);
	is_written = file != NULL && fwrite(&header, sizeof(header), 1, file) == 1 &&
				 fwrite(part->data, part->size, 1, file) == 1;
	if ((file != NULL && FreeFile(file) != 0) || !is_written)
		ereport(LOG, errcode_for_file_access(), errmsg("could not write file \"%s\": %m", path));
}

void
saved_adopt(const SavedPart *part)
{
	Assert(!IsUnderPostmaster);
	load(part);
	on_shmem_exit(save, PointerGetDatum(part));
}
