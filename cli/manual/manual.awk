# Fills in the manual page's template.  The section for each command is made from its
# --help, so that the two cannot differ.  The caller sets program and version.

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

function print_commands(    list, help, line, words, count)
{
	list = program " --help"
	while ((list | getline line) > 0) {
		if (line !~ /^  [a-z][a-z-]*  /)
			continue
		split(line, words)
		print ".SH " roff(toupper(words[1]))
		help = program " " words[1] " --help"
		while ((help | getline line) > 0)
			print_help_line(line)
		count++
	}
	if (count == 0) {
		print "could not run " program " to make the manual page" >"/dev/stderr"
		exit 1
	}
}

$0 == "@COMMANDS@" {
	print_commands()
	next
}

{
	sub(/@VERSION@/, version)
	print
}
