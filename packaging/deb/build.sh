#!/bin/bash
# Usage: build.sh FOLDER VERSION OUTPUT_FOLDER
# Makes a package of the installation in FOLDER/debian/rootscan, where dpkg's tools expect one.
set -euo pipefail
umask 022

here=$(realpath "$(dirname "$0")") version=$2
package=$(realpath "$3")/rootscan_${version}_amd64.deb
cd "$1"
echo "Source: rootscan" >debian/control
cd debian/rootscan

strip --strip-unneeded usr/bin/* usr/lib/librootscan.so.*
gzip -9n usr/share/man/man*/*
mkdir DEBIAN
mv usr/share/zsh/{site-functions,vendor-completions}

install -m 755 -t DEBIAN "$here"/{postinst,prerm,postrm}
echo "activate-noawait ldconfig" >DEBIAN/triggers
echo "librootscan 0 rootscan (>= $version)" >DEBIAN/shlibs
find etc -type f -printf '/%p\n' >DEBIAN/conffiles
find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums
libraries=$(cd ../.. && dpkg-shlibdeps -O -xrootscan debian/rootscan/usr/{bin/*,lib/*.so.*})
control=$(<"$here/control.in")
control=${control/@VERSION@/"$version"}
control=${control/@LIBRARIES@/"${libraries#shlibs:Depends=}"}
control=${control/@SIZE@/"$(du -sk --apparent-size . | cut -f 1)"}
echo "${control/@MAINTAINER@/"${DEBFULLNAME:-Local build} <${DEBEMAIL:-root@localhost}>"}" \
	>DEBIAN/control
chmod -R u=rwX,go=rX .
dpkg-deb --root-owner-group --build . "$package" >/dev/null
echo "$package"
