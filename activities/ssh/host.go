package ssh

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/teamkeys"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const sshConfigDir = "/etc/ssh"

// reachHost never uses an old connection, so that every run sees the key that the host has now.
func (a *activities) reachHost(ctx context.Context, contact protocol.ConnectRequest) (protocol.ConnectResult, error) {
	marks, err := a.marksFor(ctx, contact)
	if err != nil {
		return protocol.ConnectResult{}, err
	}
	a.shell.pool.Disconnect(contact.Target)
	reached, unknown, err := a.shell.reach(ctx, contact, marks)
	if unknown != "" {
		err = failure.Permanent.Wrap(ownership.OvertakenError("the host", unknown))
	}
	return reached, err
}

func (a *activities) releaseHost(ctx context.Context, contact protocol.ConnectRequest) (protocol.None, error) {
	_, err := a.shell.ask(ctx, contact.Target, invocation{script: "release.sh", inDir: true, args: []string{contact.UID}})
	return protocol.None{}, err
}

func (a *activities) markTasks(ctx context.Context, marks protocol.WriteMarkersRequest) (protocol.None, error) {
	var args []string
	for i, task := range marks.Tasks {
		args = append(args, task, "")
		if marks.Content[i] != "" {
			args[len(args)-1] = completion("set-by-hand", marks.Content[i])
		}
	}
	_, err := a.shell.ask(ctx, marks.Target, invocation{script: "mark.sh", inDir: true, args: args})
	return protocol.None{}, err
}

func (a *activities) readMarkers(ctx context.Context, query protocol.MarkerQuery) (ledger.HostMarkers, error) {
	folder, err := a.shell.readFolder(ctx, query.Target)
	if err != nil || query.HashKey == "" {
		return folder.HostMarkers, err
	}
	key, err := a.open(query.HashKey)
	if err != nil {
		return ledger.HostMarkers{}, err
	}
	folder.Inputs = nil
	for _, trace := range folder.Tasks {
		file, found := folder.inputs[trace.Task]
		if found && trace.Content != "" && trace.Content != ledger.IncompleteContent {
			inputs := digest.Digest(recoveredPrefix + file.fingerprint.keyed(key).String())
			folder.Inputs = append(folder.Inputs, ledger.MarkerInputs{Task: trace.Task, AttemptID: file.attempt, Inputs: inputs, Facts: file.facts})
		}
	}
	return folder.HostMarkers, nil
}

func (a *activities) syncTeamKeys(ctx context.Context, keys protocol.TeamKeysRequest) (changed bool, err error) {
	p, err := a.blobs.Desired(ctx, keys.Cluster, keys.Desired)
	if err != nil {
		return false, err
	}
	// The keys are the login user's, not root's.
	keys.Target.Sudo = false
	r, err := a.shell.ask(ctx, keys.Target, invocation{script: "team_keys.sh", args: []string{"read"}})
	if err != nil {
		return false, err
	}
	signers, done, err := a.keys.Signers(ctx, keys.Target.Key)
	if err != nil {
		return false, failure.Permanent.Wrap(err)
	}
	done()
	var own []hostkey.Key
	for _, signer := range signers {
		own = append(own, hostkey.PlainKeyOf(signer.PublicKey()))
	}
	content, err := teamkeys.Update(string(r.rest), keys.Cluster, p.KeySets[keys.KeySet], own)
	if err != nil || content == string(r.rest) {
		return false, failure.Permanent.Wrap(err)
	}
	_, err = a.shell.ask(ctx, keys.Target, invocation{script: "team_keys.sh", args: []string{"write", strconv.Itoa(len(content))}, stdin: strings.NewReader(content)})
	return err == nil, err
}

func (a *activities) makeBootKey(context.Context, protocol.None) (protocol.BootKey, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return protocol.BootKey{}, err
	}
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		return protocol.BootKey{}, err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return protocol.BootKey{}, err
	}
	sealed, err := a.keys.Key.Recipient().Seal(pem.EncodeToMemory(block))
	return protocol.BootKey{Public: hostkey.KeyOf(signer.PublicKey()), Private: sealed}, err
}

func (a *activities) makeHostKey(ctx context.Context, target protocol.Target) (key hostkey.Key, err error) {
	target.Sudo = true
	r, err := a.shell.ask(ctx, target, invocation{script: "make_host_key.sh", args: []string{sshConfigDir}})
	words := r.words
	switch {
	case err != nil:
		return "", err
	case words[0] == "booting":
		return "", failure.NotReady.Errorf("cloud-init is still running")
	case len(words) < 3 || key.UnmarshalText([]byte(words[1]+" "+words[2])) != nil:
		return "", failure.Permanent.Errorf("ssh-keygen on the host made no usable key")
	}
	return key, nil
}

func (a *activities) useHostKey(ctx context.Context, target protocol.Target) (protocol.None, error) {
	defer a.shell.pool.Disconnect(target)
	target.Sudo = true
	_, err := a.shell.ask(ctx, target, invocation{script: "use_host_key.sh", args: []string{sshConfigDir}})
	return protocol.None{}, err
}
