package admin

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/service/session"
	"github.com/slipway/slipway/internal/service/settings"
	"github.com/slipway/slipway/internal/service/statedir"
)

// SetupResult is the result of slipway server setup.
type SetupResult struct {
	Address   string `json:"address"`
	Namespace string `json:"namespace"`
	// Created is false if the namespace existed already.
	Created bool `json:"created"`
}

// Write names the namespace, and the next step.
func (r SetupResult) Write(out io.Writer) {
	fmt.Fprintf(out, "Namespace %s at %s is ready. Next: slipway worker\n", r.Namespace, r.Address)
}

// SetUpNamespace creates the namespace and the search attributes on an external Temporal, unless they exist. retention
// is how long a new namespace keeps closed workflows.
func SetUpNamespace(ctx context.Context, config session.Config, retention time.Duration) (SetupResult, error) {
	if config.Settings.Temporal.Address == "" {
		return SetupResult{}, exit.Usagef("the embedded server needs no setup; for another, set TEMPORAL_ADDRESS")
	}
	s, err := session.Open(ctx, config)
	if err != nil {
		return SetupResult{}, err
	}
	defer s.Close()

	created, err := s.EnsureNamespace(ctx, retention)
	if err != nil {
		return SetupResult{}, err
	}
	if err := s.EnsureSearchAttributes(ctx); err != nil {
		return SetupResult{}, err
	}
	return SetupResult{Address: s.Address(), Namespace: s.Namespace(), Created: created}, nil
}

// RotatedKey is the result of slipway server rotate-key.
type RotatedKey struct {
	File      string         `json:"file"`
	Recipient seal.Recipient `json:"public_key"`
}

// Write names the new key, and the next steps.
func (r RotatedKey) Write(out io.Writer) {
	fmt.Fprintf(out, "%s now starts with the key %s. Back the file up, and give it to every worker.\n",
		r.File, r.Recipient)
}

// RotateKey puts a new key before those in a key file, which it creates if need be. An empty path stands for the
// workers' key file.
func RotateKey(s settings.Settings, path string) (RotatedKey, error) {
	if path == "" {
		var err error
		path, err = session.KeyPath(s)
		if err != nil {
			return RotatedKey{}, err
		}
	}
	key, err := statedir.RotateKey(path)
	if err != nil {
		return RotatedKey{}, err
	}
	return RotatedKey{File: path, Recipient: key.Recipient()}, nil
}
