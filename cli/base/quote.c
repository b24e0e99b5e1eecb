/*
 * quote.c
 *	  Escapes text for SQL, the shell, JSON, metrics and the screen.
 *
 * One loop does the escaping, and a Dialect adapts it to each of those places.
 * Text is UTF-8, or the raw bytes of a server encoding.  In all of those, a byte
 * below 128 is always that ASCII character.
 */
#include "postgres_fe.h"

#include "fe_utils/string_utils.h"
#include "mb/pg_wchar.h"

#include "base/compat.h"
#include "base/fail.h"
#include "base/quote.h"
#include "base/scratch.h"

/* How one place spells special characters.  An escape is a prefix and a hexadecimal value. */
typedef struct Dialect
{
	const char *doubled;	 /* characters that are written twice */
	const char *backslashed; /* characters that get a backslash */
	const char *character;	 /* prefix of a character's four digits; NULL to write its bytes */
	const char *byte;		 /* prefix of a byte's two digits; NULL to write U+FFFD */
} Dialect;

/* Whether a character is a control character, or can break or reorder a line on the screen. */
static bool
is_hazard(pg_wchar code)
{
	return code < 0x20 || (code >= 0x7F && code <= 0x9F) || code == 0x061C ||
		   (code >= 0x200E && code <= 0x200F) || (code >= 0x2028 && code <= 0x202E) ||
		   (code >= 0x2066 && code <= 0x2069);
}

/* The length of the character at the start of the text, or 0 if it is not UTF-8. */
static int
decode(const char *text, pg_wchar *code)
{
	int length = pg_encoding_verifymbchar(PG_UTF8, text, strnlen(text, MAX_MULTIBYTE_CHAR_LEN));

	if (length <= 0)
		return 0;
	*code = utf8_to_unicode((const unsigned char *) text);
	return length;
}

static bool
is_harmless(const char *text)
{
	pg_wchar code;

	for (int length; *text != '\0'; text += length)
		if ((length = decode(text, &code)) == 0 || is_hazard(code))
			return false;
	return true;
}

static const char *
escape(const char *text, Dialect dialect)
{
	PQExpBuffer out = scratch_buffer();

	while (*text != '\0')
	{
		pg_wchar code = 0;
		int length = decode(text, &code);

		if (length > 0 && !is_hazard(code))
		{
			if (strchr(dialect.doubled, *text) != NULL)
				appendPQExpBufferChar(out, *text);
			else if (strchr(dialect.backslashed, *text) != NULL)
				appendPQExpBufferChar(out, '\\');
			appendBinaryPQExpBuffer(out, text, length);
		}
		else if (length > 0 && dialect.character != NULL)
			appendPQExpBuffer(out, "%s%04X", dialect.character, code);
		else if (dialect.byte != NULL)
			for (int i = 0; i < Max(length, 1); i++)
				appendPQExpBuffer(out, "%s%02X", dialect.byte, (unsigned char) text[i]);
		else
			appendPQExpBuffer(out, "%sFFFD", dialect.character);
		text += Max(length, 1);
	}
	return out->data;
}

const char *
printable(const char *text)
{
	return is_harmless(text) ? text : escape(text, (Dialect){"", "", NULL, "\\x"});
}

const char *
sql_identifier(const char *name)
{
	const char *quoted;

	/* fmtId would use its own buffer without checking that it got one. */
	getLocalPQExpBuffer = scratch_buffer;
	quoted = fmtIdEnc(name, PG_SQL_ASCII);
	if (quoted[0] == '\0')
		out_of_memory();
	return quoted;
}

const char *
sql_bytes(const char *text)
{
	PQExpBuffer out = scratch_buffer();

	for (; *text != '\0'; text++)
	{
		if (*text < ' ' || *text > '~' || *text == '\\')
			appendPQExpBuffer(out, "\\x%02X", (unsigned char) *text);
		else
			appendPQExpBuffer(out, "%s%c", *text == '\'' ? "'" : "", *text);
	}
	return format("%s'%s'", strchr(out->data, '\\') != NULL ? "E" : "", out->data);
}

/*
 * A Unicode identifier has no escape for a byte that is not UTF-8.  We show such a
 * byte as \x and two digits.  Pasted, that gives an error, and so cannot name
 * another table.
 */
const char *
shown_identifier(const char *name)
{
	if (is_harmless(name))
		return sql_identifier(name);
	return format("U&\"%s\"", escape(name, (Dialect){"\"\\", "", "\\", "\\x"}));
}

/* The literal means the same whether standard_conforming_strings is on or off. */
const char *
sql_literal(const char *text)
{
	const char *escaped;

	/* Text that is not UTF-8 as a whole is in another encoding, even where parts look valid. */
	if (pg_encoding_verifymbstr(PG_UTF8, text, (int) strlen(text)) != strlen(text))
		return sql_bytes(text);
	escaped = escape(text, (Dialect){"'\\", "", "\\u", "\\x"});
	return format("%s'%s'", strchr(escaped, '\\') != NULL ? "E" : "", escaped);
}

const char *
shell_word(const char *text)
{
	PQExpBuffer out = scratch_buffer();

	if (!is_harmless(text))
		return format("$'%s'", escape(text, (Dialect){"", "'\\", NULL, "\\x"}));
	checked_append(appendShellString, out, text);
	return out->data;
}

/* The result is not safe to show.  Pass the whole connection string through shell_word first. */
const char *
conninfo_value(const char *text)
{
	PQExpBuffer out = scratch_buffer();

	checked_append(appendConnStrVal, out, text);
	return out->data;
}

const char *
json_string(const char *text)
{
	return format("\"%s\"", escape(text, (Dialect){"", "\"\\", "\\u", NULL}));
}

/*
 * Prometheus's format has no escape for most control characters.  So the first pass
 * spells them as plain text, in a way that keeps different names different, and the
 * second quotes that.
 */
const char *
metric_label(const char *text)
{
	const char *plain = escape(text, (Dialect){"\\", "", NULL, "\\x"});

	return format("\"%s\"", escape(plain, (Dialect){"", "\"\\", NULL, "\\x"}));
}
