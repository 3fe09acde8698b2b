#!/usr/bin/env bash
# Packs the programs in each OS_ARCH directory under STAGE, and the chart, into OUT. The krew manifest expects the
# archives under URL, and the chart's default image is IMAGE. It is run by `make dist`.
set -euo pipefail
stage=${1:?usage: $0 STAGE OUT VERSION IMAGE URL} out=${2:?} version=${3:?} image=${4:?} url=${5:?}
product=resource-topology-exporter
if command -v sha256sum >/dev/null; then sum=(sha256sum); else sum=(shasum -a 256); fi
files=(image.tar nrt.yaml)

# pack NAME DIR PROGRAM...
pack() {
  local archive=${1}_${version}_$(basename "$2").tar.gz
  cp LICENSE README.md "$stage/LICENSES" "$2"
  tar -C "$2" -cf - LICENSE LICENSES README.md "${@:3}" | gzip -n >"$out/$archive"
  files+=("$archive")
}

sed -e "/^#/d" -e "s/@VERSION@/$version/" deploy/krew/nrt.yaml >"$out/nrt.yaml"
for dir in "$stage"/*/; do
  platform=$(basename "$dir") programs=("$dir"*) plugin=$(basename "$dir"kubectl-nrt*)
  if [ "${platform%_*}" = linux ]; then
    pack "$product" "$dir" "${programs[@]##*/}"
  fi
  pack kubectl-nrt "$dir" "$plugin"
  archive=kubectl-nrt_${version}_$platform.tar.gz
  cat >>"$out/nrt.yaml" <<YAML
    - selector:
        matchLabels: {os: ${platform%_*}, arch: ${platform#*_}}
      uri: $url/$archive
      sha256: $("${sum[@]}" "$out/$archive" | cut -d ' ' -f 1)
      bin: $plugin
YAML
done

cp -R deploy/chart "$stage/chart"
sed -e "s|^  repository: .*|  repository: ${image%:*}|" -e "s|^  tag: .*|  tag: \"${image##*:}\"|" deploy/chart/values.yaml >"$stage/chart/values.yaml"
helm package "$stage/chart" --version "${version#v}" --app-version "$version" --destination "$out"
files+=("$product-${version#v}.tgz")

cd "$out"
"${sum[@]}" "${files[@]}" | tee SHA256SUMS
