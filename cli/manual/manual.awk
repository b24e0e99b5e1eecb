# Fills in the manual page's template, which is the second file.  The caller sets version.
#
# The section for each command is made from its --help, so that the two cannot differ.  A
# cross-compiled program cannot be run, so the first file is its preprocessed source.  We read
# three things from that: the table of commands, the constant "help" of each command, which
# begins with "pg_upkeep COMMAND", and the constant "common_help".

function fail(message)
{
	print "could not make the manual page: " message >"/dev/stderr"
	exit 1
}

function unescaped(text,    result, at, letter)
{
	while ((at = index(text, "\\")) > 0) {
		letter = substr(text, at + 1, 1)
		if (index("n\"\\", letter) == 0)
			fail("a help text has the escape \\" letter)
		result = result substr(text, 1, at - 1) (letter == "n" ? "\n" : letter)
		text = substr(text, at + 2)
	}
	return result text
}

# Joins the string literals from the current line to the end of the declaration.
function read_constant(    text, rest)
{
	do {
		rest = $0
		while (match(rest, /"([^"\\]|\\.)*"/)) {
			text = text substr(rest, RSTART + 1, RLENGTH - 2)
			rest = substr(rest, RSTART + RLENGTH)
		}
	} while (rest !~ /;/ && (getline) > 0)
	return unescaped(text)
}

function roff(text)
{
	gsub(/\\/, "\\\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	return "\\&" text
}

function print_help_line(line)
{
	if (match(line, /^ +(-., )?--[^ ]+/) && line !~ /^        /) {
		print ".TP\n\\fB" roff(trim(substr(line, 1, RLENGTH))) "\\fR"
		line = substr(line, RLENGTH + 1)
	} else if (line ~ /^  [^ ]/) {
		print ".IP\n.EX\n" roff(trim(line)) "\n.EE"
		return
	} else if (line == "") {
		print ".PP"
	}
	if (line != "")
		print roff(trim(line))
}

function trim(text)
{
	sub(/^ +/, "", text)
	return text
}

function print_command(name,    text, lines, count, i)
{
	if (!(name in help))
		fail("no constant \"help\" begins with \"pg_upkeep " name "\"")

	# A command that does not list --help itself takes the common options.
	text = help[name] (index(help[name], "-?, --help") ? "" : common_help)
	print ".SH " roff(toupper(name))
	count = split(text, lines, "\n")
	for (i = 1; i < count; i++)
		print_help_line(lines[i])
}

FILENAME == ARGV[1] {
	if (/^static const char common_help\[\] =/) {
		common_help = read_constant()
	} else if (/^static const char help\[\] =/) {
		constant = read_constant()
		split(constant, words, " ")
		help[words[2]] = constant
	} else if (/^[ \t]*[{]"[a-z-]+", [a-z_]+_main,/) {
		split($0, words, "\"")
		commands[++command_count] = words[2]
	}
	next
}

$0 == "@COMMANDS@" {
	if (command_count == 0 || common_help == "")
		fail("the table of commands or the constant \"common_help\" was not found")
	for (number = 1; number <= command_count; number++)
		print_command(commands[number])
	next
}

{
	sub(/@VERSION@/, version)
	print
}
