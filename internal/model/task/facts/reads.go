package facts

import (
	"bytes"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// A task that reads more labels than this, or one with a longer key, counts as reading all labels. That bounds the
// size of a snapshot, and so of a ledger.
const (
	maxSingleLabels   = 6
	maxLabelKeyLength = 63
)

// Reads returns the facts that an install or update from these files may read, sorted.
// A template reads the fields that it uses, and any file reads the variables that it names.
func Reads(files []taskdir.File) []string {
	// $SLIPWAY_SERVER and $SLIPWAY_TASK are left out. Scripts commonly log them, and renaming a server or a task with
	// renamed_from is meant to run nothing.
	factByVariable := map[string]string{
		"SLIPWAY_PUBLIC_IP":  factPublicIP,
		"SLIPWAY_PRIVATE_IP": factPrivateIP,
		"SLIPWAY_ROLE":       factRole,
		"SLIPWAY_PROFILE":    factProfile,
	}

	var paths []string
	for _, file := range files {
		// The scripts of other operations get the current facts whenever they run, so they leave nothing stale behind.
		// If another file names one, though, the install may call or copy it.
		if isScriptOfOtherOperation(file) && !isNamedByAnother(file, files) {
			continue
		}
		source := file.Source()
		for variable, fact := range factByVariable {
			if bytes.Contains(source, []byte(variable)) {
				paths = append(paths, fact)
			}
		}
		if file.IsTemplate() {
			paths = append(paths, templatePaths(string(source))...)
		}
	}
	return factsAt(paths)
}

// isScriptOfOtherOperation reports whether a file is a script that Slipway runs, but not to install or update.
func isScriptOfOtherOperation(file taskdir.File) bool {
	if file.IsProbe() || file.IsRollback() {
		return true
	}
	name, isScript := strings.CutSuffix(file.HostPath(), ".sh")
	return isScript && slices.Contains(op.Names(), name) && !op.Op(name).IsInstallOrUpdate()
}

func isNamedByAnother(file taskdir.File, files []taskdir.File) bool {
	return slices.ContainsFunc(files, func(other taskdir.File) bool {
		return other.Name != file.Name && bytes.Contains(other.Source(), []byte(file.HostPath()))
	})
}

// factsAt returns the facts that lie at or under any of the paths, sorted.
func factsAt(paths []string) []string {
	slices.Sort(paths)

	var read, singleLabels []string
	for _, path := range slices.Compact(paths) {
		key, isLabel := strings.CutPrefix(path, labelPrefix)
		switch {
		case isLabel && fitsInSnapshot(key):
			singleLabels = append(singleLabels, path)
		case isLabel:
			read = append(read, factLabels)
		case path == factServers:
			read = append(read, factServers)
		default:
			read = append(read, factsUnder(path)...)
		}
	}

	if len(singleLabels) > maxSingleLabels {
		read = append(read, factLabels)
	}
	if !slices.Contains(read, factLabels) {
		read = append(read, singleLabels...)
	}
	slices.Sort(read)
	return slices.Compact(read)
}

// fitsInSnapshot reports whether a label's key can be part of the name in a word NAME=HASH.
func fitsInSnapshot(key string) bool {
	isOneWord := len(strings.Fields(key)) == 1 && !strings.ContainsAny(key, "= ")
	return isOneWord && len(key) <= maxLabelKeyLength
}

// factsUnder returns the fact at a path, or those below it. It never returns .Servers, because a template that uses
// its whole data without naming .Servers is given none.
func factsUnder(path string) []string {
	all := []string{
		factTask, factProfile, factParams,
		factName, factRole, factPool, factFailureDomain, factPublicIP, factPrivateIP, factLabels,
	}
	return slices.DeleteFunc(all, func(fact string) bool { return !strings.HasPrefix(fact+".", path+".") })
}
