package ssh

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	// recoveredPrefix tells a fingerprint in a ledger from a hash of all inputs.
	recoveredPrefix = "recovered:"
	// otherInputs names the part that is no parameter's. No parameter can have this name.
	otherInputs = "*"
	// differentInputs equals nothing that a ledger holds.
	differentInputs digest.Digest = "different"
)

// fingerprint stands for the inputs of an attempt. It stays on the host, where a recovery finds it.
// Each secret and each received output has a part of its own, so that a lost output hides no other change.
// A weak secret could be guessed from it, so it must be keyed before it leaves an activity.
type fingerprint struct {
	salt  string
	parts map[string]string
}

// String returns SALT,NAME=HASH,..., a stored format.
func (f fingerprint) String() string {
	words := []string{f.salt}
	for _, name := range slices.Sorted(maps.Keys(f.parts)) {
		words = append(words, name+"="+f.parts[name])
	}
	return strings.Join(words, ",")
}

func parseFingerprint(encoded string) (f fingerprint, valid bool) {
	words := strings.Split(encoded, ",")
	f = fingerprint{salt: words[0], parts: map[string]string{}}
	for _, word := range words[1:] {
		name, hash, _ := strings.Cut(word, "=")
		if len(hash) != 2*partBytes {
			return f, false
		}
		f.parts[name] = hash
	}
	return f, f.parts[otherInputs] != ""
}

const partBytes = 8

func hashPart(key, value string) string {
	hash := hmac.New(sha256.New, []byte(key))
	fmt.Fprintf(hash, "fingerprint %q", value)
	return hex.EncodeToString(hash.Sum(nil)[:partBytes])
}

// keyed returns the fingerprint as a ledger may hold it.
func (f fingerprint) keyed(key string) fingerprint {
	parts := map[string]string{}
	for name, hash := range f.parts {
		parts[name] = hashPart(key, hash)
	}
	return fingerprint{salt: f.salt, parts: parts}
}

// agreesWith passes over the parts that only one of the two has.
func (f fingerprint) agreesWith(other fingerprint) bool {
	for name, hash := range f.parts {
		if theirs, shared := other.parts[name]; shared && theirs != hash {
			return false
		}
	}
	return true
}

func (a *activities) takeFingerprint(
	ctx context.Context, ref protocol.TaskRef, task *desired.Task, params resolved, salt string,
) (fingerprint, error) {
	f := fingerprint{salt: salt, parts: map[string]string{}}
	for _, param := range params.filled {
		if param.Secret != "" || param.Output != nil {
			f.parts[param.Name] = hashPart(salt, param.Value)
		}
	}
	var others strings.Builder
	err := a.describeOtherInputs(ctx, ref, task, &others)
	f.parts[otherInputs] = hashPart(salt, others.String())
	return f, err
}

// describeOtherInputs writes out the inputs that are not parameters. Ledgers and hosts hold hashes of this text,
// so a change to it would make tasks look changed.
func (a *activities) describeOtherInputs(ctx context.Context, ref protocol.TaskRef, task *desired.Task, out io.Writer) error {
	for _, upload := range task.Uploads {
		sum, err := a.checksums.of(upload.Source)
		if err != nil {
			return failure.Permanent.Wrap(err)
		}
		fmt.Fprintf(out, "upload %s\n", sum)
	}
	if task.UsesNodeConfig {
		config, err := a.nodeConfig(ctx, ref, task, "")
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "node config %s\n", config)
	}
	servers, err := a.servers(ctx, ref, task)
	for _, server := range servers {
		fmt.Fprintf(out, "server %q %q\n", server.PublicIP, server.PrivateIP)
	}
	return err
}

// inputsLine returns the line of an attempt's inputs file, a stored format: v1 FINGERPRINT FACT...
// A local task has none, since no recovery reads the worker's disk.
func (a *activities) inputsLine(ctx context.Context, e *execution, params resolved) (string, error) {
	if !e.Op.IsInstallOrUpdate() || e.task.Local {
		return "", nil
	}
	f, err := a.takeFingerprint(ctx, e.TaskRef, e.task, params, rand.Text())
	return fmt.Sprintf("v1 %s %s", f, e.Facts), err
}

// inputsFile is what the attempt that a completion marker names was given.
type inputsFile struct {
	attempt     string
	fingerprint fingerprint
	facts       facts.Snapshot
}

// parseInputsFile takes the attempt's ID, and then the words of its line.
func parseInputsFile(words []string) (file inputsFile, valid bool) {
	if len(words) < 3 || words[1] != "v1" {
		return file, false
	}
	file.attempt, file.facts = words[0], facts.Snapshot(strings.Join(words[3:], " "))
	file.fingerprint, valid = parseFingerprint(words[2])
	return file, valid
}

// compareRecovered returns the ledger's own value as the hash, unless an input differs from what the host was given.
// An output that was lost with the state is no difference, until its producer has written another value.
func (a *activities) compareRecovered(
	ctx context.Context, query protocol.InputQuery, task desired.Task, installed fingerprint,
) (protocol.Inputs, error) {
	task.Params = slices.DeleteFunc(slices.Clone(task.Params), func(param desired.Param) bool {
		if param.Output == nil {
			return false
		}
		_, _, err := a.output(ctx, query.TaskRef, *param.Output)
		return failure.KindOf(err) == failure.Permanent
	})
	params, err := a.params(ctx, query.TaskRef, &task)
	if err != nil {
		return protocol.Inputs{}, err
	}
	key, err := a.open(query.HashKey)
	if err != nil {
		return protocol.Inputs{}, err
	}
	wanted, err := a.takeFingerprint(ctx, query.TaskRef, &task, params, installed.salt)
	if err != nil {
		return protocol.Inputs{}, err
	}
	inputs := protocol.Inputs{Hash: differentInputs, SecretRefs: params.receipts(key)}
	if wanted.keyed(key).agreesWith(installed) {
		inputs.Hash = query.Installed
	}
	return inputs, nil
}
