# shellcheck shell=sh
# Builds, from the Go module proxy, the programs that neither Debian nor conda-forge has in a version that will do.

export CGO_ENABLED=0 GOWORK=off GOFLAGS=-mod=mod
build() { go build -buildvcs=false -ldflags='-s -w' -o "../$1" "$2"; }

mkdir source
cd source || exit
go mod init lab
go get go.etcd.io/etcd/server/v3@v3.6.15 go.etcd.io/etcd/etcdutl/v3@v3.6.15
build etcd go.etcd.io/etcd/server/v3
build etcdutl go.etcd.io/etcd/etcdutl/v3

flannel=$(go mod download -json github.com/flannel-io/flannel@v0.28.4 | sed -n 's/^.*"Dir": "\(.*\)",$/\1/p')
rm go.mod go.sum
cp -R "${flannel:?}/." .
chmod -R u+w .
# The recipe uses VXLAN. These two backends would need a cloud's SDK and a C compiler.
sed -i '\|/backend/tencentvpc"|d; \|/backend/udp"|d' main.go
build flanneld .

cd ..
rm -rf source
