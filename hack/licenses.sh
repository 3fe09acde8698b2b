#!/usr/bin/env bash
# Prints the licence and notice files of Go and of every module that the given packages link.
set -euo pipefail
{
  echo "Go $(go env GOROOT)"
  GOOS=linux go list -deps -f '{{with .Module}}{{.Path}} {{.Dir}}{{end}}' "$@" | LC_ALL=C sort -u
} | while read -r module dir; do
  for file in "$dir"/LICENSE* "$dir"/NOTICE* "$dir"/COPYING*; do
    if [ -f "$file" ]; then
      printf '======== %s: %s\n\n%s\n\n' "$module" "${file##*/}" "$(cat "$file")"
    fi
  done
done
