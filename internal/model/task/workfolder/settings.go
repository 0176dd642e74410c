package workfolder

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// settingsFile is sourced by the supervisor, or by whichever script ends the attempt after the supervisor has died.
func (f *Folder) settingsFile(inputsLine string) string {
	var settings strings.Builder
	set := func(name, value string) { fmt.Fprintf(&settings, "%s=%s\n", name, text.ShellQuote(value)) }
	attempt := f.attempt

	actions := attempt.markerActions()
	set("on_start", string(actions.onStart))
	set("on_success", string(actions.onSuccess))
	set("on_failure", string(actions.onFailure))
	set("task", attempt.TaskName)
	set("spellings", namePattern(attempt.TaskName))
	set("former", namePattern(attempt.Task.RenamedFrom))
	set("completion", MarkerLine(attempt.ID, attempt.Task.Content))
	set("incomplete", MarkerLine(attempt.ID, ledger.IncompleteContent))
	set("inputs", inputsLine)

	set("last_part", f.lastPartDir())
	set("alone", flag(len(f.commands) == 1))
	set("keep", flag(attempt.Keep))
	set("timeout", seconds(attempt.Task.Timeout))
	set("reboot_wait", Tenths(f.rebootTimeout()))

	guard := attempt.Guard()
	set("guarded", flag(!guard.IsZero()))
	set("undo_failure", flag(guard.RollbackOnFailure))
	set("health_timeout", seconds(guard.HealthTimeout))
	set("confirm_wait", Tenths(guard.ConfirmTimeout))

	// Each function starts with a colon, because a shell function must not be empty.
	settings.WriteString("fetch() {\n:\n")
	for i, file := range attempt.FilesToFetch() {
		fmt.Fprintf(&settings, "grab %d %s\n", i, text.ShellQuote(file))
	}
	settings.WriteString("}\nremove_rendered_secrets() {\n:\n")
	for _, file := range f.filesWithSecrets {
		fmt.Fprintf(&settings, "rm -f \"$work\"/%s\n", text.ShellQuote(file))
	}
	settings.WriteString("}\n")
	return settings.String()
}

// rebootTimeout is zero if no script runs, because then nothing will reboot the host.
func (f *Folder) rebootTimeout() text.Duration {
	if !f.HasScripts() {
		return 0
	}
	return f.attempt.Task.RebootTimeout
}

// namePattern returns a shell pattern for a task's name, in which - and _ count as the same.
func namePattern(task string) string {
	return strings.NewReplacer("-", "[-_]", "_", "[-_]").Replace(task)
}

func flag(isSet bool) string {
	if isSet {
		return "yes"
	}
	return ""
}

// seconds rounds up, because POSIX sleep takes only whole seconds.
func seconds(duration text.Duration) string {
	return fmt.Sprintf("%.0f", math.Ceil(time.Duration(duration).Seconds()))
}

// Tenths returns a duration in tenths of a second, rounded up. That is the unit in which the scripts count their waits.
func Tenths(duration text.Duration) string {
	return strconv.FormatInt((time.Duration(duration).Milliseconds()+99)/100, 10)
}
