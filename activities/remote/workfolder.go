package remote

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/taskdir"
	"github.com/slipway/slipway/internal/text"
)

// workFolder returns the archive that an attempt runs from: the task's files, and beside them what runs them.
func workFolder(attempt protocol.Attempt, host plan.Host, task plan.Task, files []byte) ([]byte, error) {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	err := errors.Join(
		taskdir.WriteDir(archive, "outputs", 0o700),
		taskdir.WriteDir(archive, "secret-outputs", 0o700),
		taskdir.WriteDir(archive, "files", 0o755),
		copyUnder(archive, "files/", files),
		taskdir.WriteFile(archive, "env", 0o600, environment(attempt, host, task)),
		taskdir.WriteFile(archive, "settings", 0o600, settings(attempt, task)),
		taskdir.WriteFile(archive, "supervise.sh", 0o600, source("supervise.sh")),
		archive.Close(),
	)
	return out.Bytes(), err
}

func copyUnder(archive *tar.Writer, prefix string, files []byte) error {
	for reader := tar.NewReader(bytes.NewReader(files)); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		header.Name, header.Format, header.PAXRecords = prefix+header.Name, tar.FormatUnknown, nil
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.CopyN(archive, reader, header.Size); err != nil {
			return err
		}
	}
}

// environment is sourced with the work folder as $1, and ends by becoming the script. Values
// travel in this file because a command line can be read by every user of the host.
func environment(attempt protocol.Attempt, host plan.Host, task plan.Task) []byte {
	var env bytes.Buffer
	export := func(name, value string) { fmt.Fprintf(&env, "export %s=%s\n", name, text.ShellQuote(value)) }
	export("SLIPWAY_CLUSTER", attempt.Cluster)
	export("SLIPWAY_SERVER", attempt.Server)
	export("SLIPWAY_TASK", task.Name)
	export("SLIPWAY_OP", ledger.Install)
	export("SLIPWAY_ROLE", host.Role)
	export("SLIPWAY_PUBLIC_IP", attempt.Target.Address)
	export("SLIPWAY_PRIVATE_IP", attempt.PrivateIP)
	for _, param := range task.Params {
		export("PARAM_"+param.Name, param.Value)
	}
	env.WriteString(`export SLIPWAY_OUTPUTS="$1/outputs" SLIPWAY_SECRET_OUTPUTS="$1/secret-outputs"` + "\nexec")
	for _, word := range task.Command {
		env.WriteString(" " + text.ShellQuote(word))
	}
	return append(env.Bytes(), '\n')
}

// settings is sourced by the supervisor. The completion line is the on-host marker, a stored format.
func settings(attempt protocol.Attempt, task plan.Task) []byte {
	completion := fmt.Sprintf("v1 %s %s", attempt.ID, task.Content)
	seconds := math.Ceil(time.Duration(task.Timeout).Seconds())
	return fmt.Appendf(nil, "task=%s completion=%s timeout=%.0f\n", text.ShellQuote(task.Name), text.ShellQuote(completion), seconds)
}
