package shell

import (
	_ "embed" // For common.sh.
	"io"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/sshtarget"
)

//go:embed common.sh
var commonSource string

// bootstrap reads a script from standard input, up to a line with a single dot, and runs it with the rest of the
// input. It is one line without a single quote, so that every login shell passes it on unchanged.
const bootstrap = `n=$(printf "\nx"); s=; while IFS= read -r l && [ "$l" != . ]; do s=$s$l${n%x}; done; ` +
	`[ "$l" = . ] && eval "$s"`

// Script is shell code that is ready to be sent.
type Script string

// NewScript joins the sources, in order, behind the functions of common.sh.
func NewScript(sources ...string) Script {
	return NewStandaloneScript(commonSource + strings.Join(sources, ""))
}

// NewStandaloneScript is [NewScript] without common.sh.
//
// It drops comment lines, blank lines and indentation, because sh reads its standard input one byte at a time.
// That includes the lines inside a quoted string or a here-document.
func NewStandaloneScript(source string) Script {
	var script strings.Builder
	for line := range strings.Lines(source) {
		line = strings.TrimLeft(line, "\t")
		if line != "\n" && !strings.HasPrefix(line, "#") {
			script.WriteString(line)
		}
	}
	return Script(script.String())
}

// Call is a script with its arguments and its input.
type Call struct {
	Script Script
	// WithWorkDir passes the target's work directory as the first argument, before Args.
	WithWorkDir bool
	// Args appear on a command line, which every user of the host can read. Secrets belong in Stdin.
	Args []string
	// Stdin may be nil.
	Stdin io.Reader
	// ReadOnly is true if the call changes nothing on the host. Any other call must pass the activity's fence.
	ReadOnly bool
}

// commandLine returns the command for the user's login shell.
func (c Call) commandLine(target sshtarget.Target) string {
	var words []string
	switch {
	case usesSudoPassword(target):
		words = []string{"exec", sudoWithPassword, "sh -c", "'" + announceStart + bootstrap + "'", "slipway"}
	case UsesSudo(target):
		words = []string{"exec sudo -n sh -c", "'" + bootstrap + "'", "slipway"}
	default:
		words = []string{"exec sh -c", "'" + bootstrap + "'", "slipway"}
	}

	if c.WithWorkDir {
		words = append(words, text.ShellQuote(target.Dir))
	}
	for _, arg := range c.Args {
		words = append(words, text.ShellQuote(arg))
	}
	return strings.Join(words, " ")
}

func (c Call) input() io.Reader {
	script := strings.NewReader(string(c.Script) + ".\n")
	if c.Stdin == nil {
		return script
	}
	return io.MultiReader(script, c.Stdin)
}

// UsesSudo reports whether scripts on the target run as another user than the one that logs in.
func UsesSudo(target sshtarget.Target) bool { return target.Sudo && target.User != "root" }

// AsRoot returns the target with sudo switched on, for a script that needs root whatever ssh.sudo says.
func AsRoot(target sshtarget.Target) sshtarget.Target {
	target.Sudo = true
	return target
}
