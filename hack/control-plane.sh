#!/bin/sh
# Prints a directory that holds etcd, kube-apiserver and kubectl, fetching them on first use.
set -eu

if [ -n "${KUBEBUILDER_ASSETS:-}" ]; then
	echo "$KUBEBUILDER_ASSETS"
	exit
fi

kubernetes=1.34
tools=${TOOLS:-$(cd "$(dirname "$0")/.." && pwd)/.tools}
# The link is made last, so an interrupted download is never mistaken for a finished one.
link=$tools/control-plane
mkdir -p "$tools"

# Test packages run side by side, and each of them calls this script.
exec 9>"$link.lock"
flock 9

if [ ! -x "$link/kube-apiserver" ]; then
	echo "Fetching etcd and kube-apiserver $kubernetes into $tools" >&2
	if command -v micromamba >/dev/null; then
		rm -rf "$link-conda"
		micromamba create --yes --quiet --prefix "$link-conda" --override-channels --channel conda-forge \
			"kubernetes-server=$kubernetes.3" "kubernetes-client=$kubernetes" etcd >&2
		bin=$link-conda/bin
	else
		bin=$(go run sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3 \
			use "$kubernetes.x" --bin-dir "$link-envtest" --print path)
	fi
	ln -sfn "$bin" "$link"
fi
echo "$link"
