package starter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/kubeconfig"
	"github.com/slipway/slipway/internal/protocol"
)

func (a *app) kubeconfigCommand() *cobra.Command {
	var out string
	var merge, force bool
	command := &cobra.Command{
		Use: "kubeconfig", GroupID: "look", Short: "Print the cluster's kubeconfig, or write it to a file", Args: cobra.NoArgs,
		Example: "  slipway kubeconfig --out kubeconfig\n  slipway kubeconfig --out ~/.kube/config --merge",
		RunE: func(command *cobra.Command, _ []string) error {
			if out == "" && (merge || force) {
				return usagef("--merge and --force go with --out FILE")
			}
			return a.onCluster(command.Context(), func(t *target) error {
				content, err := t.kubeconfig(command.Context())
				switch {
				case err != nil:
					return err
				case out != "":
					return t.saveKubeconfig(content, out, merge, force)
				case t.json:
					content, err = yaml.YAMLToJSON(content)
					return cmp.Or(err, printJSON(t.out, json.RawMessage(content)))
				}
				_, err = t.out.Write(content)
				return err
			})
		},
	}
	a.addClusterFlag(command)
	command.Flags().StringVar(&out, "out", "", "write it to this `file`, with mode 0600")
	command.Flags().BoolVar(&merge, "merge", false, "add it to what the file holds, and keep the current context")
	command.Flags().BoolVar(&force, "force", false, "overwrite the file or, with --merge, another cluster's entries of the same name")
	return command
}

func (t *target) kubeconfig(ctx context.Context) ([]byte, error) {
	key, err := seal.NewKey()
	if err != nil {
		return nil, err
	}
	request := protocol.KubeconfigRequest{Cluster: t.state.Cluster, Reader: key.Recipient()}
	sealed, err := ask[seal.Sealed](ctx, t, protocol.KubeconfigWorkflow, "kubeconfig/"+t.state.Cluster, request)
	if err != nil {
		return nil, err
	}
	return key.Open(sealed)
}

func (t *target) saveKubeconfig(content []byte, path string, merge, force bool) error {
	existing, err := fileio.ReadRegular(path, fileio.MaxConfigBytes)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case merge:
		content, err = kubeconfig.Merge(existing, content, force)
		if err != nil {
			return fmt.Errorf("%s is left as it is: %w", path, err)
		}
	case len(existing) > 0 && !force:
		return fmt.Errorf("%s exists; add --merge to keep what it holds, or --force to overwrite it", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := fileio.WritePrivate(path, content); err != nil {
		return err
	}
	return t.print(notice{Cluster: t.state.Cluster, Message: fmt.Sprintf("Wrote context %s to %s.", t.state.Cluster, path)})
}
