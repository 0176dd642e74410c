package spec

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/spec/tasksource"
)

// resolve layers a task's settings: its folder's task.yaml, its profile's, the spec's entry,
// and the list items. It also returns the profile's folder in the library, if there is one.
func (b *taskBuilder) resolve(task listing) (taskSettings, *tasksource.Dir) {
	declared := b.declared[string(task.name)].V
	written := declared.over(taskSettings{})
	for _, use := range task.uses {
		if use != nil {
			written = use.over(written)
		}
	}
	name, at := string(written.Uses.Or(folderName(task.name))), cmp.Or(written.Uses.At(), task.at)
	found := b.find(name)
	dir, exists := b.one(found, "task "+name, at)
	settings := written
	if exists {
		settings = written.over(b.readDefaults(dir).over(taskSettings{}))
	}
	if !slices.Contains(settings.Mode.V.perHost(), false) {
		return settings, nil
	}
	if !exists {
		if len(found) == 0 && (written.Uses.Valid || !written.Uses.IsSet()) {
			b.reportMissing(name, at)
		}
		return settings, nil
	}
	b.overrideProfile(task, &settings, dir)
	profile, exists := b.profile(dir, string(settings.Profile.Or(taskdir.DefaultProfile)), cmp.Or(settings.Profile.At(), at))
	if !exists {
		return settings, nil
	}
	chosen := settings.Profile
	if profile.String() != dir.String() {
		settings = written.over(b.readDefaults(profile).over(b.readDefaults(dir).over(taskSettings{})))
	}
	settings.Profile = chosen
	return settings, &profile
}

// overrideProfile applies --profile: to the task that the command names, or to each that has such a profile.
func (b *taskBuilder) overrideProfile(task listing, settings *taskSettings, dir tasksource.Dir) {
	wanted := b.options.Profile
	if wanted != "" && (b.spell(identifier(b.options.Task)) == task.name || b.options.Task == "" && len(dir.Profile(wanted)) > 0) {
		settings.Profile = optional[identifier]{V: identifier(wanted), Valid: true}
	}
}

// folders returns what a task runs on a server, in order, or nil if a problem has been reported.
func (b *taskBuilder) folders(task listing, settings *taskSettings, shared *tasksource.Dir) (folders []*tasksource.Folder) {
	for _, perHost := range settings.Mode.V.perHost() {
		dir := shared
		if perHost {
			dir = b.hostFolder(task, settings, shared == nil)
		}
		if dir == nil {
			return nil
		}
		folder := b.pack(*dir, task.at)
		if folder == nil {
			return nil
		}
		folders = append(folders, folder)
	}
	return folders
}

// hostFolder finds hosts/SERVER/TASK. Beside a library folder, a flat one serves every profile.
func (b *taskBuilder) hostFolder(task listing, settings *taskSettings, alone bool) *tasksource.Dir {
	home := tasksource.OnDisk(filepath.Join(b.dir, "hosts", task.server))
	found, at := home.Named(string(task.name)), cmp.Or(settings.Mode.At(), task.at)
	if len(found) == 0 {
		b.problems.Add(at, "the mode of %s is %s, but there is no folder %s; create it, or give this server another mode",
			task.name, settings.Mode.V, home.Join(string(task.name)))
	}
	dir, exists := b.one(found, "task "+string(task.name), at)
	if !exists {
		return nil
	}
	if dir.Has(tasksource.DefaultsFile) {
		b.problems.Add(document.Position{File: dir.Join(tasksource.DefaultsFile).String(), Line: 1, Column: 1},
			"a per-host folder takes no task.yaml; put these settings in the server's task list")
	}
	if alone {
		b.overrideProfile(task, settings, dir)
	}
	profile := string(settings.Profile.Or(taskdir.DefaultProfile))
	if !alone && len(dir.Profile(profile)) == 0 && dir.HasScripts() {
		return &dir
	}
	dir, exists = b.profile(dir, profile, at)
	if !exists {
		return nil
	}
	return &dir
}
