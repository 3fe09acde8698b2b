#!/usr/bin/env bash
# Installs into DIR/bin the Kubernetes programs that the real-node and chart tests run, unless they are there.
set -euo pipefail
dir=${1:?usage: $0 DIR}
programs=(kubelet kube-scheduler kube-controller-manager kubectl helm)

missing=()
for program in "${programs[@]}"; do
  [ -x "$dir/bin/$program" ] || missing+=("$program")
done
[ ${#missing[@]} = 0 ] && exit 0

if ! command -v micromamba >/dev/null; then
  echo "Missing: ${missing[*]}. Install micromamba, or put them in $dir/bin (Kubernetes 1.34)." >&2
  exit 1
fi
micromamba create -q -y -p "$dir" -c conda-forge kubernetes-server=1.34.3 kubernetes-client=1.34 kubernetes-helm
