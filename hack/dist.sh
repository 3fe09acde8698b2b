#!/usr/bin/env bash
# Packs each OS_ARCH directory under STAGE into an archive in OUT, and writes their checksums.
set -euo pipefail
stage=${1:?usage: $0 STAGE OUT VERSION} out=${2:?} version=${3:?}

archives=()
for dir in "$stage"/*/; do
  archive=resource-topology-exporter_${version}_$(basename "$dir").tar.gz
  cp LICENSE README.md "$stage/LICENSES" "$dir"
  (cd "$dir" && tar -cf - -- *) | gzip -n >"$out/$archive"
  archives+=("$archive")
done

cd "$out"
if command -v sha256sum >/dev/null; then sum=(sha256sum); else sum=(shasum -a 256); fi
"${sum[@]}" "${archives[@]}" | tee SHA256SUMS
