#!/usr/bin/env bash
# Brings the generated files under deploy/ up to date. With --check, fails if one is not.
set -euo pipefail
command -v helm >/dev/null || { echo "helm is not on PATH" >&2; exit 1; }

# generate FILE COMMAND...
generate() {
  local file=$1 content
  content=$("${@:2}")
  if [ "$mode" != --check ]; then
    printf '%s\n' "$content" >"$file"
  elif ! diff -uB "$file" <(printf '%s\n' "$content"); then
    echo "$file is out of date: run make manifests" >&2
    exit 1
  fi
}

crd() {
  local api=github.com/k8stopologyawareschedwg/noderesourcetopology-api
  go mod download "$api" && cat "$(go list -m -f '{{.Dir}}' "$api")/manifests/crd.yaml"
}

render() {
  echo "# Rendered from deploy/chart by make manifests. Do not edit."
  helm template resource-topology-exporter deploy/chart --namespace resource-topology-exporter --include-crds
}

# versioned FILE
versioned() {
  local version
  version=$(cat internal/support/version/VERSION)
  sed -E -e "s/^version: .*/version: ${version#v}/" -e "s/^(appVersion|  tag): .*/\1: $version/" "$1"
}

mode=${1:-}
for file in deploy/chart/Chart.yaml deploy/chart/values.yaml; do
  generate "$file" versioned "$file"
done
generate deploy/chart/crds/noderesourcetopologies.yaml crd
generate deploy/manifests/exporter.yaml render
