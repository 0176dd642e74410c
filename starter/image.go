package starter

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
)

func (a *app) imageCommand() *cobra.Command {
	command := groupCommand("image", "build", "Build, list and prune golden images")
	list := a.listCommand("List the cluster's images, newest first", func(name string, listing changeset.Listing) result {
		return render.Images{Cluster: name, Images: append([]changeset.Image{}, listing.Images...)}
	})
	command.AddCommand(a.imageBuildCommand(), list, a.imagePruneCommand())
	return command
}

func (a *app) imageBuildCommand() *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:   "build [IMAGE]",
		Short: "Boot a temporary server, run the image's tasks, snapshot it, and delete it",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			s, err := a.loadSpec()
			if err != nil {
				return err
			}
			flags.image, err = chooseImage(s.Images, args)
			if err != nil {
				return err
			}
			ctx := command.Context()
			return a.onApply(ctx, flags, func(t *target, wanted application) error {
				wanted.request.Operation, wanted.request.Detail = cluster.BuildImage, "image "+flags.image
				return t.carryOut(ctx, wanted, flags.detach, consent{})
			})
		},
		ValidArgsFunction: a.complete(func(s *spec.Spec) []string { return s.Images }),
	}
	addDetachFlag(command, &flags.detach)
	command.Flags().BoolVar(&flags.Debug, "debug", false, "trace shell scripts into their logs")
	return command
}

func chooseImage(images, args []string) (string, error) {
	switch {
	case len(images) == 0:
		return "", usagef("the spec has no images; describe one under images")
	case len(args) == 0 && len(images) > 1:
		return "", usagef("name the image to build: %s", text.List(images))
	case len(args) == 0:
		return images[0], nil
	case !slices.Contains(images, args[0]):
		return "", usagef("the spec has no image %q%s", args[0], text.Suggest(args[0], images))
	}
	return args[0], nil
}

func (a *app) imagePruneCommand() *cobra.Command {
	request := protocol.Request{Operation: cluster.PruneImages}
	command := &cobra.Command{
		Use:   "prune [IMAGE]",
		Short: "Delete all but the newest builds of an image, or of every image",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if request.KeepImages < 0 {
				return usagef("--keep is a number of builds, and cannot be below 0")
			}
			request.Subject = strings.Join(args, "")
			request.Detail = strings.TrimSpace("images " + request.Subject)
			return a.onProject(command.Context(), request, consent{question: "Delete them?"})
		},
		ValidArgsFunction: a.complete(func(s *spec.Spec) []string { return s.Images }),
	}
	a.addClusterFlag(command)
	command.Flags().IntVar(&request.KeepImages, "keep", 2, "how many builds of each image stay")
	return command
}
