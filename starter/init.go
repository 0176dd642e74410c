package starter

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/spec"
)

//go:embed scaffold
var scaffold embed.FS

func (a *app) initCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "init [FOLDER]",
		GroupID: "build",
		Short:   "Write a first spec and task",
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return a.scaffold(cmp.Or(strings.Join(args, ""), ".")) },
	}
	command.Flags().StringVar(&a.cluster, "cluster", "", "the cluster's `name` (default: the folder's)")
	return command
}

func (a *app) scaffold(dir string) error {
	specPath := filepath.Join(dir, defaultSpec)
	if len(a.files) > 0 {
		if len(a.files) > 1 || dir != "." {
			return usagef("give either a folder or one -f")
		}
		specPath, dir = a.files[0], filepath.Dir(a.files[0])
	}
	made := scaffolded{Cluster: cmp.Or(a.cluster, nameAfter(dir)), Files: []string{specPath, filepath.Join(dir, "tasks", "hello", "install.sh")}}
	if err := spec.CheckClusterName(made.Cluster); err != nil {
		return usagef("--cluster: %w", err)
	}
	for _, path := range made.Files {
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s exists, and init overwrites nothing; give it another folder", path)
		}
	}
	for i, source := range []string{"scaffold/cluster.yaml", "scaffold/tasks/hello/install.sh"} {
		content, err := scaffold.ReadFile(source)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(made.Files[i]), 0o755)); err != nil { //nolint:gosec // Source files, not secrets.
			return err
		}
		if err := os.WriteFile(made.Files[i], bytes.ReplaceAll(content, []byte("CLUSTER_NAME"), []byte(made.Cluster)), 0o644); err != nil { //nolint:gosec // As above.
			return err
		}
	}
	return a.print(made)
}

func nameAfter(dir string) string {
	absolute, _ := filepath.Abs(dir)
	name := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(filepath.Base(absolute)), "-")
	return cmp.Or(strings.Trim(name[:min(len(name), 40)], "-"), "cluster")
}

type scaffolded struct {
	Cluster string   `json:"cluster"`
	Files   []string `json:"files"`
}

func (s scaffolded) Write(out io.Writer) {
	fmt.Fprintf(out, "Wrote %s.\nEdit them, check them with slipway validate, then run slipway plan and slipway apply.\n", strings.Join(s.Files, " and "))
}
