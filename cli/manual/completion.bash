# Completion of pg_upkeep for bash.  Commands, options and choices are read from the
# program's --help, so they are those of the installed release.  No server is asked.

_pg_upkeep()
{
	local program=$1 word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} help words

	if ((COMP_CWORD == 1)); then
		help=$("$program" --help 2>/dev/null)
		words="$(sed -n 's/^  \([a-z][a-z-]*\)  .*/\1/p' <<<"$help") --help --version"
	else
		help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)

		# To bash, the sign in --format=json is a word of its own.
		if [[ $word == = ]]; then
			word=
		elif [[ $option == = ]]; then
			option=${COMP_WORDS[COMP_CWORD - 2]}
		fi

		if [[ $word == -* ]]; then
			words=$(sed -En 's/^  (-.,|   ) (--[a-z-]*=?).*/\2/p' <<<"$help")
		elif [[ $option == --format && ${COMP_WORDS[1]} == status ]]; then
			words="text json prometheus"
		elif [[ $option =~ ^--[a-z-]+$ && $help =~ $option=([a-z]+(\|[a-z]+)+) ]]; then
			words=${BASH_REMATCH[1]//|/ }
		fi
	fi

	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
	if [[ ${#COMPREPLY[@]} == 1 && $COMPREPLY == *= ]]; then
		compopt -o nospace 2>/dev/null
	fi
	return 0
}

complete -F _pg_upkeep pg_upkeep
