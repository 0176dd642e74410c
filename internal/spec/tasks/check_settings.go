package tasks

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/spec/schema"
)

// maxTransfers is the most files that one task can upload and fetch.
const maxTransfers = 64

// checkSections checks the tasks section and every task list.
func (l *Library) checkSections() {
	for i := range l.File.Tasks {
		entry := &l.File.Tasks[i]
		schema.ParseKey[schema.Identifier]("task", entry.Key, entry.At, l.Problems)
		l.checkSettings(&entry.V)
	}

	for _, traits := range l.File.AllTraits() {
		listed := map[schema.Identifier]bool{}
		for i := range traits.Tasks {
			use := &traits.Tasks[i]
			if listed[use.Name.V] {
				l.Problems.Add(use.Name.At(),
					"task %q is in this list twice; keep one, or run it under a second name with uses", use.Name.V)
			}
			listed[use.Name.V] = true
			l.checkSettings(&use.TaskSettings)
		}
		for i := range traits.SkipTasks {
			l.resolveName(&traits.SkipTasks[i], "skipped task")
		}
	}
}

// resolveName rewrites a reference to a task to its canonical spelling, and reports it if there is no such task.
func (l *Library) resolveName(name *document.Value[schema.Identifier], what string) {
	name.V = l.names.canonical(name.V)
	if l.exists(string(name.V)) {
		return
	}
	inSpec := slices.Sorted(maps.Values(l.names))
	known := slices.Concat(l.own.Names, schema.Strings(inSpec))
	hint := text.SuggestOr(string(name.V), known, "there is no such task in the spec or under "+l.defaultRoot)
	l.Problems.Add(name.At(), "unknown %s %q%s", what, name.V, hint)
}

// checkSettings checks the settings that were written in one place, before they are layered.
func (l *Library) checkSettings(settings *schema.TaskSettings) {
	l.resolvePaths(settings)
	checkParamNames(settings.Params, l.Problems)
	checkTransfers(settings, l.Problems)
	for i := range settings.DependsOn.V {
		l.resolveName(&settings.DependsOn.V[i].Task, "dependency")
	}

	if settings.Mode.IsSet() && settings.InstallMode.IsSet() {
		l.Problems.Add(settings.InstallMode.At(), "install_mode is another name for mode; keep one")
	}
	if settings.Retries.IsSet() && settings.MaxRetries.IsSet() {
		l.Problems.Add(settings.MaxRetries.At(), "max_retries is another name for retries; keep one")
	}
}

// resolvePaths resolves the paths even of settings that no server uses, so that an exported spec has them rebased.
func (l *Library) resolvePaths(settings *schema.TaskSettings) {
	l.Resolver.File(settings.SavePath)
	for _, param := range settings.Params {
		l.Resolver.Secret(param.V.Secret)
	}
	for _, upload := range settings.Uploads.V {
		l.Resolver.File(upload.V.Source)
	}
}

func checkParamNames(params document.Map[schema.Param], problems *document.Problems) {
	writtenAs := map[string]string{}
	for _, param := range params {
		variable := strings.ToUpper(param.Key)
		other, isDuplicate := writtenAs[variable]
		if !schema.IsName(param.Key, schema.Alphanumeric+"_", "") {
			problems.Add(param.At,
				"parameter %q cannot become a shell variable; use up to 63 letters, digits and underscores", param.Key)
		} else if isDuplicate {
			problems.Add(param.At, "parameters %q and %q would both be PARAM_%s; rename one", other, param.Key, variable)
		}
		writtenAs[variable] = param.Key
	}
}

func checkTransfers(settings *schema.TaskSettings, problems *document.Problems) {
	if len(settings.Uploads.V)+len(settings.Fetch.V) > maxTransfers {
		at := cmp.Or(settings.Uploads.At(), settings.Fetch.At())
		problems.Add(at, "over the limit of %d files to upload and fetch for a task; put them in an archive", maxTransfers)
	}

	for _, item := range settings.Uploads.V {
		upload := item.V
		if !upload.Source.IsSet() || !upload.Dest.IsSet() {
			problems.Add(item.At(), "an upload needs a source on the worker and a dest on the host")
		} else if strings.HasSuffix(upload.Dest.Node.Text, "/") {
			whole := upload.Dest.Node.Text + path.Base(string(upload.Source.V))
			problems.Add(upload.Dest.At(), "dest is the file's whole path; write %s", whole)
		}
	}

	saved := map[string]bool{}
	for _, item := range settings.Fetch.V {
		name := path.Base(string(item.V))
		if saved[name] {
			problems.Add(item.At(), "two fetched files would be saved as %s; have the script copy one to another name", name)
		}
		saved[name] = true
	}
}
