/*
 * answer.c
 *	  Carries an answer from one process to another.
 *
 * Both are the same program, so a struct goes as its bytes, followed by what its pointers
 * lead to.  A pointer that arrives only says whether anything follows for it.  One
 * function lists the pointers for both directions, so that they cannot disagree.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "status/cluster/answer.h"

/* Where the reading has got to.  It is NULL for writing. */
typedef const char *Cursor;

static void
carry_bytes(Cursor *cursor, void *bytes, size_t size)
{
	if (*cursor == NULL)
		fwrite(bytes, 1, size, stdout);
	else
	{
		memcpy(bytes, *cursor, size);
		*cursor += size;
	}
}

static void
carry_text(Cursor *cursor, const char **text)
{
	if (*text == NULL)
		return;
	if (*cursor == NULL)
		fwrite(*text, 1, strlen(*text) + 1, stdout);
	else
	{
		*text = *cursor;
		*cursor += strlen(*text) + 1;
	}
}

static void
carry_citus_nodes(Cursor *cursor, CitusNodeList *nodes)
{
	if (*cursor != NULL)
		nodes->items = scratch_zeroed(Max(nodes->count, 1) * sizeof(CitusNode));
	for (int i = 0; i < nodes->count; i++)
	{
		carry_bytes(cursor, &nodes->items[i], sizeof(CitusNode));
		carry_text(cursor, &nodes->items[i].database);
		carry_text(cursor, &nodes->items[i].host);
		carry_text(cursor, &nodes->items[i].port);
	}
}

static void
carry_answer(Cursor *cursor, Answer *answer)
{
	carry_bytes(cursor, answer, sizeof(Answer));
	carry_text(cursor, &answer->error);
	carry_text(cursor, &answer->system_identifier);
	carry_text(cursor, &answer->started);
	carry_citus_nodes(cursor, &answer->citus_nodes);
	carry_text(cursor, &answer->followers.names);
	carry_text(cursor, &answer->doubt);
	carry_text(cursor, &answer->first.code);
	carry_text(cursor, &answer->first.message);
	carry_text(cursor, &answer->first.command);
	carry_text(cursor, &answer->first.database);
}

void
send_answer(const Answer *answer)
{
	Answer copy = *answer;
	Cursor cursor = NULL;

	copy.first = (Finding){.code = answer->first.code,
						   .message = answer->first.message,
						   .command = answer->first.command,
						   .database = answer->first.database};
	carry_answer(&cursor, &copy);
	fflush(stdout);
}

Answer
receive_answer(const PQExpBufferData *written)
{
	Cursor cursor = written->data;
	Answer answer = {0};

	Assert(written->len >= sizeof(Answer));
	carry_answer(&cursor, &answer);
	answer.document = cursor;
	return answer;
}
