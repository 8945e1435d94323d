# Sourced by the scripts that build a Go program into $target. It ends them when nothing has changed since their last
# build, and otherwise leaves them in an empty module.
recipe="$(cat "$0" "$(dirname "$0")"/collector/* | sha256sum)"
[[ "$(cat "$target/recipe" 2>/dev/null)" == "$recipe" ]] && exit

scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export CGO_ENABLED=0 GOGC=400
go mod init build 2>/dev/null

quietly() { "$@" 2>log || { cat log >&2; exit 1; }; }

# Test tools need no speed, and compile far sooner without optimisation, inlining and debug data.
build() {
    quietly go build -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o "$target/$1" "$2"
    echo "$recipe" >"$target/recipe"
}
