#!/bin/sh
# Prints a directory that holds etcd, kube-apiserver, kube-controller-manager and kubectl.
# It looks on PATH and in the cache, and otherwise installs them into the cache.
set -eu

kubernetes=1.34.3
etcd=3.6.5 # for the release download; conda picks the build that it has
programs="etcd kube-apiserver kube-controller-manager kubectl"
cache=${DYNAMICCTL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/dynamicctl}
prefix=$cache/k8s-$kubernetes

complete() {
	for program in $programs; do
		[ -x "$1/$program" ] || return 1
	done
}

from_conda() {
	for tool in micromamba mamba conda; do
		command -v $tool >/dev/null || continue
		$tool create -q -y -p "$staging" --override-channels -c conda-forge \
			kubernetes-server=$kubernetes kubernetes-client=$kubernetes etcd && return
		rm -rf "$staging"
	done
	return 1
}

# download URL FILE SHA256
download() {
	curl -fsSL --retry 3 -o "$2" "$1"
	echo "$3  $2" | sha256sum -c
}

from_releases() {
	if [ "$(uname -s)" != Linux ]; then
		echo "Kubernetes publishes its servers for Linux only. Install micromamba, or put these on PATH: $programs" >&2
		exit 1
	fi
	arch=$(go env GOHOSTARCH)
	mkdir -p "$staging/bin"
	for program in kube-apiserver kube-controller-manager kubectl; do
		url=https://dl.k8s.io/release/v$kubernetes/bin/linux/$arch/$program
		download "$url" "$staging/bin/$program" "$(curl -fsSL "$url.sha256")"
		chmod +x "$staging/bin/$program"
	done
	url=https://github.com/etcd-io/etcd/releases/download/v$etcd
	name=etcd-v$etcd-linux-$arch
	download "$url/$name.tar.gz" "$work/etcd.tar.gz" "$(curl -fsSL "$url/SHA256SUMS" | grep " $name.tar.gz" | cut -d' ' -f1)"
	tar -xzf "$work/etcd.tar.gz" -C "$staging/bin" --strip-components=1 "$name/etcd"
}

if server=$(command -v kube-apiserver) && complete "$(dirname "$server")"; then
	dirname "$server"
	exit
fi

if ! complete "$prefix/bin"; then
	echo "Installing Kubernetes $kubernetes and etcd into $prefix" >&2
	mkdir -p "$cache"
	work=$(mktemp -d "$cache/install.XXXXXX")
	trap 'rm -rf "$work"' EXIT
	# Staging keeps an interrupted or concurrent run from leaving half an installation.
	staging=$work/k8s
	from_conda >&2 || from_releases >&2
	complete "$prefix/bin" || { rm -rf "$prefix" && mv "$staging" "$prefix"; }
fi
echo "$prefix/bin"
