# usage: bash lifecycle.sh MAJOR [FILES]
# Follows docs/installing.md: installs the packages under a running cluster, and removes them
# again.  FILES holds what release 0.1.0's `make install` installed, for the cluster to start with.

. "$(dirname "$0")/kit.sh"

major=$1 first_release=${2:-}
package=postgresql-$major-upkeep

system_files() {
	find /etc /usr /var/lib/dpkg/info /var/lib/postgresql | sort
}

extension_version() {
	sql "SELECT extversion FROM pg_extension WHERE extname = 'pg_upkeep'"
}

preload_and_create() {
	configure "shared_preload_libraries = 'pg_upkeep'" "pg_upkeep.scheduler = off"
	server restart
	sql "CREATE EXTENSION pg_upkeep" "CREATE VIEW mine AS TABLE upkeep.scheduler_history"
}

install_packages() {
	apt-get install -y /packages/pg-upkeep_*.deb /packages/"$package"_*.deb
	version=$(dpkg-query --show --showformat='${Version}' "$package")
}

upgrade() {
	cp -a "$first_release/usr" /
	preload_and_create
	expect '^0\.1\.0$' extension_version
	expect '^pg_upkeep 0\.1\.0' "$bindir/pg_upkeep" --version
	expect_engine

	install_packages
	expect_sound_table
	server restart
	expect_engine
	expect '^0\.1\.0$' extension_version
	sql "ALTER EXTENSION pg_upkeep UPDATE"
}

remove() {
	sql "DROP EXTENSION pg_upkeep CASCADE"
	configure "shared_preload_libraries = ''"
	server restart
	apt-get purge -y pg-upkeep "$package"
}

before=$(system_files)
new_cluster "$major"
if [[ $first_release ]]; then
	upgrade
else
	install_packages
	preload_and_create
fi

expect "^$version\$" extension_version
expect "^pg_upkeep $version \(PostgreSQL $major" "$bindir/pg_upkeep" --version
expect "postgresql-$major \(>[=>] $major[.~]" dpkg-query --show --showformat='${Depends}' "$package"
sql "TABLE mine" "TABLE upkeep.work"
expect_engine
expect_program_uses_engine pg_upkeep

remove
diff <(echo "$before") <(system_files) || fail "purging has not put the files back as they were"
server restart
expect_sound_table
expect 'tuples: 15000 removed' sql "DELETE FROM t" "VACUUM (VERBOSE) t"
