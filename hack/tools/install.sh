# shellcheck shell=bash
# How hack/tools.sh installs a package. Runs on macOS's bash 3.2 too.

die() {
  echo "error: $*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

need() { has "$1" || die "$1 is missing: install it and try again"; }

# lock_stdin waits for an exclusive lock on standard input. macOS has no flock(1).
lock_stdin() {
  if has flock; then flock 0; else perl -e 'flock(STDIN, 2) or die $!'; fi
}

# package NAME VERSION COMMAND... runs COMMAND in an empty pkg/NAME, unless that version is already there.
package() (
  local name=$1 version=$2 dir=$TOOLS/pkg/$1 status
  shift 2
  exec 9>>"$dir.lock"
  lock_stdin <&9
  [[ $(cat "$dir/.version" 2>/dev/null) != "$version" ]] || return 0

  echo "Installing $name ($version)" >&2
  rm -rf "$dir"
  mkdir "$dir"
  cd "$dir"
  SECONDS=0
  # Under `if` or `||`, bash would ignore a failing step inside COMMAND.
  set +e
  (set -e && "$@") &>"$dir.log" 9>&-
  status=$?
  set -e
  ((status == 0)) || die "cannot install $name: $(tail -n 15 "$dir.log" | sed 's/^error: //')"
  echo "$version" >.version
  echo "Installed $name in ${SECONDS}s" >&2
)

# link PATH... makes programs under pkg/ reachable from bin/.
link() {
  local path name
  for path; do
    name=$TOOLS/bin/${path##*/}
    [[ -x $TOOLS/pkg/$path ]] || die "$TOOLS/pkg/$path is missing: delete $TOOLS/pkg/${path%%/*} and try again"
    [[ $(readlink "$name") != "../pkg/$path" ]] || continue
    ln -s "../pkg/$path" "$name.$$"
    mv -f "$name.$$" "$name"
  done
}

from_conda() {
  need micromamba
  micromamba create --quiet --yes --prefix "$PWD/env" --override-channels --channel conda-forge "$@"
}

from_go() {
  need go
  GOBIN=$PWD go install "$1"
}

# conda_or_go PROGRAM CONDA_SPEC GO_PACKAGE prefers the prebuilt program to compiling it.
conda_or_go() {
  if has micromamba; then
    package "$1" "${2#*=}" from_conda "$2"
    link "$1/env/bin/$1"
  else
    package "$1" "${3#*@}" from_go "$3"
    link "$1/$1"
  fi
}

# system_release PROGRAM DEBIAN_PACKAGE takes a program from Debian's archive, or on other systems from PATH.
system_release() {
  package "$1" "the system's release" from_system "$@"
  link "$1/usr/bin/$1"
}

from_system() {
  if has apt-get; then
    unpack_debs /var/lib/dpkg/status "$2"
  else
    need "$1"
    mkdir -p usr/bin
    cp "$(command -v "$1")" usr/bin/
  fi
}
