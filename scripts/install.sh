# shellcheck shell=bash
# Sourced by the other scripts: installs what they need, from Debian or conda-forge.

cache=${NACRON_TEST_CACHE:-$HOME/.cache/nacron-test}
PATH=$PATH:/usr/sbin:/sbin

# A first run is mostly compiling. These leave out debug information and a large codec
# of gin's, and are the same in every script, so that all share Go's cache.
# shellcheck disable=SC2034
integration=(-tags "integration,nomsgpack")
quick_builds() {
  export GOFLAGS="${GOFLAGS:-} -tags=nomsgpack -gcflags=all=-dwarf=false -ldflags=-w" GOGC=${GOGC:-400}
}

say() { echo "${0##*/}: $*" >&2; }
have() { command -v "$1" >/dev/null; }

die() {
  say "$@"
  exit 1
}

# quietly COMMAND... shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || {
    echo "$output" >&2
    return 1
  }
}

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# debian PACKAGE...
debian() {
  local apt=(as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300)
  have apt-get || return 1
  say "installing $*"
  # One unreachable source fails the update, and may not matter to the install.
  quietly "${apt[@]}" update || true
  quietly "${apt[@]}" install -y --no-install-recommends "$@"
}

# need PROGRAM DEBIAN_PACKAGE
need() {
  have "$1" || debian "$2" || die "$1 is missing: install it (on Debian, the package $2)"
}

# debian_program PROGRAM PACKAGE... unpacks it into $cache/debian from the first package
# that exists, and installs nothing.
debian_program() (
  local program=$1 package
  shift
  if [[ -x $cache/debian/$program ]]; then return; fi
  have apt-get && mkdir -p "$cache/debian" && cd "$cache/debian" || return
  say "unpacking $program into $cache/debian"
  quietly as_root apt-get -o DPkg::Lock::Timeout=300 update || true
  for package; do
    if apt-get download "$package" >/dev/null 2>&1; then
      dpkg-deb --fsys-tarfile "$package"_*.deb | tar -x --strip-components 3 --wildcards "./usr/*bin/$program"
      rm "$package"_*.deb
      break
    fi
  done
  [[ -x $program ]]
)

# conda_forge DIRECTORY PROGRAM SPEC... installs into $cache/DIRECTORY.
conda_forge() {
  local prefix=$cache/$1 program=$2
  shift 2
  if [[ -x $prefix/bin/$program ]]; then return; fi
  have micromamba || return 1
  say "installing $* into $prefix"
  quietly micromamba create -y -p "$prefix" --override-channels -c conda-forge "$@" || {
    rm -rf "$prefix"
    return 1
  }
}
