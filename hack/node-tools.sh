#!/usr/bin/env bash
# Installs into DIR/bin the programs of one Kubernetes version that the real-node and chart tests run, unless they are there.
set -euo pipefail
dir=${1:?usage: $0 DIR VERSION} version=${2:?}
programs=(kubelet kube-apiserver kube-scheduler kube-controller-manager kubectl helm)

missing=()
for program in "${programs[@]}"; do
  [ -x "$dir/bin/$program" ] || missing+=("$program")
done
[ ${#missing[@]} = 0 ] && exit 0

if ! command -v micromamba >/dev/null || { [ -d "$dir/bin" ] && [ ! -d "$dir/conda-meta" ]; }; then
  echo "Missing: ${missing[*]}. Put them in $dir/bin, or let micromamba make that directory." >&2
  exit 1
fi
micromamba create -q -y -p "$dir" -c conda-forge "kubernetes-server=$version" "kubernetes-client=${version%.*}" kubernetes-helm
