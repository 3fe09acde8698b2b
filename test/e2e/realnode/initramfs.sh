#!/bin/busybox sh
# The initramfs's init: load the drivers, and switch to the root disk.
set -e
busybox mount -t devtmpfs dev /dev
dir=/lib/modules/$(busybox uname -r)
busybox mkdir -p /lib/modules
busybox mv /modules "$dir"
busybox depmod
busybox modprobe -a $(busybox find "$dir" -name '*.ko*' | busybox sed 's|.*/||; s|\.ko.*||')
busybox mount -t ext4 /dev/vda /root
exec busybox switch_root /root /bin/boot
