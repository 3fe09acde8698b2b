#!/usr/bin/env bash
# Unpacks Debian's cloud kernel and its modules into DIR, for the guest of the real-node tests.
set -euo pipefail
dir=${1:?usage: $0 DIR}
[ -f "$dir/vmlinuz" ] && exit 0

package=$(apt-cache depends linux-image-cloud-amd64 2>/dev/null | awk '/Depends: linux-image/ {print $2; exit}') || true
if [ -z "$package" ]; then
  echo "apt does not know linux-image-cloud-amd64. On Debian, run apt-get update;" >&2
  echo "elsewhere, put a kernel at $dir/vmlinuz and its modules under $dir/modules." >&2
  exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
(cd "$work" && apt-get -qq -o APT::Sandbox::User=root download "$package" && dpkg-deb -x ./*.deb root)
mkdir -p "$dir"
rm -rf "$dir/modules"
mv "$(find "$work/root" -type d -path '*/lib/modules/*' -print -quit)" "$dir/modules"
mv "$work"/root/boot/vmlinuz-* "$dir/vmlinuz"
