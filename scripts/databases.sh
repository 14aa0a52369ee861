# shellcheck shell=bash disable=SC2154 # scripts/servers sets the variables
# Sourced by scripts/servers: installs and starts MySQL, MariaDB, PostgreSQL and Redis.
# No test crashes these servers, so they are spared the work of being durable.

# start_database NAME VARIABLE BAND SERVER [OPTION...] runs an initialised data directory.
start_database() {
  local name=$1 variable=$2 server=$4 port password
  port=$(free_port "$3") password=$(secret)
  shift 4
  mkdir "$state/$name.tmp"
  cat >"$state/$name.sql" <<SQL
CREATE USER nacron@'127.0.0.1' IDENTIFIED BY '$password';
GRANT ALL ON *.* TO nacron@'127.0.0.1' WITH GRANT OPTION;
SQL
  launch "$name" "${inside[@]}" "$server" --no-defaults --user="$(id -un)" --datadir="$state/$name" \
    --tmpdir="$state/$name.tmp" --socket="$state/$name.sock" --init-file="$state/$name.sql" \
    --bind-address=127.0.0.1 --port="$port" --skip-name-resolve --max-connections=1000 \
    --character-set-server=utf8mb4 --performance-schema=OFF --innodb-flush-log-at-trx-commit=0 --innodb-doublewrite=OFF \
    --innodb-file-per-table=OFF --innodb-stats-persistent=OFF "$@"
  await "$name" grep -q 'ready for connections' "$state/$name.log"
  publish "$variable" "nacron:$password@tcp(127.0.0.1:$port)/"
}

start_mysql() {
  local server=$cache/mysql/bin/mysqld
  if [[ ! -x $server ]] && ! have micromamba; then
    say "MySQL is NOT tested: it comes from conda-forge, and micromamba is missing"
    return
  fi
  conda_forge mysql mysqld 'mysql-server=8.4' || die "cannot install MySQL"
  quietly "$server" --no-defaults --initialize-insecure --user="$(id -un)" --datadir="$state/mysql"
  start_database mysql NACRON_TEST_MYSQL 23000 "$server" --mysqlx=OFF --skip-log-bin --innodb-log-writer-threads=OFF
}

start_mariadb() {
  if ! have mariadbd && ! have apt-get; then
    say "MariaDB is NOT tested: it comes from Debian, and this is another system"
    return
  fi
  # The -core packages bring no system service with them.
  need mariadbd mariadb-server-core
  need my_print_defaults mariadb-client-core
  mkdir "$state/mariadb.init"
  quietly mariadb-install-db --no-defaults --force --user="$(id -un)" --datadir="$state/mariadb" \
    --tmpdir="$state/mariadb.init" --skip-test-db
  start_database mariadb NACRON_TEST_MARIADB 23250 mariadbd
}

# postgres_programs prints the directory of the newest PostgreSQL server, or nothing.
postgres_programs() {
  local server
  for server in /usr/lib/postgresql/*/bin/postgres; do
    if [[ -x $server ]]; then dirname "$server"; fi
  done | sort -V | tail -n 1
}

# Left to itself, the package would create a cluster and run it as a system service.
install_postgres() {
  local setting=/etc/postgresql-common/createcluster.d/nacron-test.conf status=0
  if [[ -n ${NACRON_TEST_POSTGRES:-}$(postgres_programs) ]]; then return; fi
  debian postgresql-common || die "cannot install PostgreSQL from Debian: set NACRON_TEST_POSTGRES"
  as_root mkdir -p "${setting%/*}"
  echo 'create_main_cluster = false' | as_root tee "$setting" >/dev/null
  debian postgresql || status=$?
  as_root rm "$setting"
  ((status == 0)) || die "cannot install PostgreSQL"
}

# PostgreSQL refuses to run as root, and its own account may be unable to reach
# $state, which therefore holds only a link to its directory.
start_postgres() {
  local programs home port password owner=(env)
  programs=$(postgres_programs) port=$(free_port 24000) password=$(secret)
  home=$(mktemp -d /tmp/nacron-postgres.XXXXXX)
  ln -s "$home" "$state/postgres"
  echo "$password" >"$home/password"
  if ((EUID == 0)); then
    chown -R postgres: "$home"
    owner=(setpriv --reuid=postgres --regid=postgres --clear-groups)
  fi
  quietly "${owner[@]}" "$programs/initdb" --pgdata="$home/data" --username=nacron --pwfile="$home/password" \
    --auth=scram-sha-256 --encoding=UTF8 --no-locale --no-sync
  launch postgres "${inside[@]}" "${owner[@]}" "$programs/postgres" -D "$home/data" -h 127.0.0.1 -p "$port" \
    -c unix_socket_directories= -c max_connections=500 -c dynamic_shared_memory_type=mmap -c fsync=off -c full_page_writes=off
  await postgres grep -q 'ready to accept connections' "$state/postgres.log"
  publish NACRON_TEST_POSTGRES "postgres://nacron:$password@127.0.0.1:$port/postgres?sslmode=disable"
}

# Its package is a system service, so only the program is taken. Tests start their own.
install_pgbouncer() {
  debian_program pgbouncer pgbouncer || die "cannot unpack PgBouncer from Debian: put it in $cache/debian"
  "$cache/debian/pgbouncer" --version >/dev/null 2>&1 || debian libc-ares2 libevent-2.1-7 || die "cannot install PgBouncer's libraries"
}

# Debian's redis-server package is a system service and a link to redis-check-rdb,
# which is the server when it is called by another name.
install_redis() {
  if [[ -n ${NACRON_TEST_REDIS:-} ]] || have redis-server; then return; fi
  need redis-check-rdb redis-tools
}

start_redis() {
  local port password
  port=$(free_port 24250) password=$(secret)
  mkdir "$state/redis"
  ln -s "$(command -v redis-server || command -v redis-check-rdb)" "$state/redis/redis-server"
  echo "requirepass $password" >"$state/redis/redis.conf"
  launch redis "${inside[@]}" "$state/redis/redis-server" "$state/redis/redis.conf" \
    --bind 127.0.0.1 --port "$port" --dir "$state/redis" --save '' --appendonly yes --appendfsync no
  await redis grep -q 'Ready to accept connections' "$state/redis.log"
  publish NACRON_TEST_REDIS "redis://:$password@127.0.0.1:$port"
}
