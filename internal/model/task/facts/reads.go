package facts

import (
	"bytes"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// A task that reads more labels than this, or one with a longer key, counts as reading all. That bounds a ledger.
const (
	maxLabels   = 6
	maxLabelKey = 63
)

// Reads returns the facts that a folder's install or update may read, sorted.
// A template reads the fields that it uses, and any file reads the variables that it names.
func Reads(files []taskdir.File) []string {
	// $SLIPWAY_SERVER and $SLIPWAY_TASK are left out: scripts log them, and renamed_from is there to run nothing.
	variables := map[string]string{
		"SLIPWAY_PUBLIC_IP":  publicIP,
		"SLIPWAY_PRIVATE_IP": privateIP,
		"SLIPWAY_ROLE":       role,
		"SLIPWAY_PROFILE":    profile,
	}
	var paths []string
	for _, file := range files {
		if servesOtherOperation(file, files) {
			continue
		}
		for variable, fact := range variables {
			if bytes.Contains(file.Content, []byte(variable)) {
				paths = append(paths, fact)
			}
		}
		if file.IsTemplate() {
			paths = append(paths, templatePaths(string(file.Content))...)
		}
	}
	return factsAt(paths)
}

// servesOtherOperation reports whether a file is a script such as probe.sh, which gets the facts of the day
// whenever it runs. One that another file names may be called or copied by the install.
func servesOtherOperation(file taskdir.File, files []taskdir.File) bool {
	name, isScript := strings.CutSuffix(file.HostPath(), ".sh")
	isOther := slices.Contains(op.Names(), name) && !op.Op(name).IsInstallOrUpdate()
	if !isScript || !isOther && !file.IsProbe() && !file.IsRollback() {
		return false
	}
	return !slices.ContainsFunc(files, func(other taskdir.File) bool {
		return other.Name != file.Name && bytes.Contains(other.Content, []byte(file.HostPath()))
	})
}

// factsAt returns the facts that lie at or under any of the paths.
func factsAt(paths []string) []string {
	slices.Sort(paths)
	paths = slices.Compact(paths)
	var read, single []string
	for _, path := range paths {
		key, isLabel := strings.CutPrefix(path, labels+".")
		switch {
		case isLabel && (len(key) > maxLabelKey || len(strings.Fields(key)) != 1 || strings.ContainsAny(key, "= ")):
			read = append(read, labels)
		case isLabel:
			single = append(single, path)
		case path == servers:
			read = append(read, servers)
		}
		// Only a template that names .Servers is given any, so they are not under the root.
		for _, fact := range []string{task, profile, params, name, role, pool, failureDomain, publicIP, privateIP, labels} {
			if strings.HasPrefix(fact+".", path+".") {
				read = append(read, fact)
			}
		}
	}
	if len(single) > maxLabels {
		read = append(read, labels)
	}
	if !slices.Contains(read, labels) {
		read = append(read, single...)
	}
	slices.Sort(read)
	return slices.Compact(read)
}
