#!/bin/sh
# Usage: record.sh NAME [PATTERN]
# Runs the end-to-end tests that match PATTERN, or else all and the lab, on the binaries in bin/, and the scripted workflows.
# Keeps the histories that differ, and a state directory, in testsuite/recordings/testdata/NAME.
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
# The lab takes minutes to prepare, even for no test.
[ "$pattern" != . ] || go test -count=1 -timeout 90m ./testsuite/labtest

mkdir "$folder"
go run ./testsuite/cmd/pickrecordings "$SLIPWAY_RECORD" "$folder"
cp "$SLIPWAY_RECORD/state.tar.gz" "$folder"
SLIPWAY_RELEASE=yes go test -count=1 -run 'Replay|IsInARecording' ./testsuite/recordings
