#!/usr/bin/env bash
# Builds release archives of static binaries, and their checksums, into a folder.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1:?usage: scripts/release.sh VERSION [FOLDER] [OS/ARCH...]}
out=$(mkdir -p "${2:-dist}" && cd "${2:-dist}" && pwd)
targets=("${@:3}")
((${#targets[@]})) || targets=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CGO_ENABLED=0

# The licences of what is linked in ask to be passed on.
notices() {
  cat provider/catalog/NOTICE server/console/licenses.txt
  go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/freshet | sort -u |
    while read -r module folder; do
      printf '\n\n======== %s\n\n' "$module"
      find "$folder" -maxdepth 1 -type f \( -iname 'licen[sc]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
    done
}

for target in "${targets[@]}"; do
  export GOOS=${target%/*} GOARCH=${target#*/}
  name=freshet-$version-$GOOS-$GOARCH
  mkdir "$work/$name"
  go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$work/$name/" ./cmd/freshet
  cp -r README.md CHANGELOG.md LICENSE freshet.schema.json docs "$work/$name"
  notices >"$work/$name/THIRD-PARTY.txt"
  if [[ $GOOS == windows ]]; then
    (cd "$work" && rm -f "$out/$name.zip" && zip -qr "$out/$name.zip" "$name")
  else
    tar -C "$work" -czf "$out/$name.tar.gz" "$name"
  fi
done
(cd "$out" && sha256sum freshet-"$version"-*.* >"freshet-$version.sha256" && ls freshet-"$version"*)
