# usage: bash program.sh MAJOR
# The root /client has the package pg-upkeep and no server.  Its program is tried as an ordinary
# user, against a cluster of this root.

. "$(dirname "$0")/kit.sh"

in_client() {
	chroot --userspec=nobody:nogroup /client env PGHOST=/socket "$@"
}

mount -t proc proc /client/proc
[[ ! -e /client/usr/lib/postgresql ]] || fail "the program's package has brought a server or its tools"
expect '^/usr/bin/pg_upkeep$' in_client sh -c 'command -v pg_upkeep'
version=$(in_client dpkg-query --show --showformat='${Version}' pg-upkeep)
expect "^pg_upkeep $version " in_client pg_upkeep --version
expect '^\.SH .*RESCUE' in_client zcat /usr/share/man/man1/pg_upkeep.1.gz
expect '^rescue restore-wal$' in_client bash -c '. /usr/share/bash-completion/completions/pg_upkeep
	COMP_WORDS=(pg_upkeep res) COMP_CWORD=1; _pg_upkeep pg_upkeep; echo "${COMPREPLY[@]}"'

install -d -o postgres /client/socket
new_cluster "$1" "autovacuum = on" "autovacuum_naptime = '1d'"
configure "unix_socket_directories = '$scratch, /client/socket'"
server restart
expect '^\{' in_client pg_upkeep status --format=json --sample=0
expect_program_uses_engine in_client pg_upkeep
