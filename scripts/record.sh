#!/bin/sh
# Usage: record.sh NAME [PATTERN]
# Runs the scripted workflows, and the end-to-end tests that match PATTERN, on the binaries in bin/.
# Without a pattern, it runs all end-to-end tests and the lab.
# It saves the distinct histories, and a state directory, in testsuite/recordings/testdata/NAME.
set -eu

cd "$(dirname "$0")/.."
folder=testsuite/recordings/testdata/${1:?Give the recording a name, such as the version that it is of.}
pattern=${2:-.}
if [ -e "$folder" ]; then
	echo "$folder exists, and a recording is never replaced. Choose another name." >&2
	exit 2
fi

SLIPWAY_TEST_BIN=$PWD/bin SLIPWAY_RECORD=$(mktemp -d)
export SLIPWAY_TEST_BIN SLIPWAY_RECORD
trap 'rm -rf "$SLIPWAY_RECORD"' EXIT

go test -count=1 -run Scripted ./testsuite/recordings
go test -count=1 -timeout 90m -parallel 4 -run "$pattern|^TestStateOfEarlierBuilds" ./testsuite/e2e
# Skip the lab when there is a pattern: it takes minutes to start, even if none of its tests match.
[ "$pattern" != . ] || go test -count=1 -timeout 90m ./testsuite/labtest

mkdir "$folder"
go run ./testsuite/cmd/pickrecordings "$SLIPWAY_RECORD" "$folder"
cp "$SLIPWAY_RECORD/state.tar.gz" "$folder"
SLIPWAY_RELEASE=yes go test -count=1 -run 'Replay|IsInARecording' ./testsuite/recordings
