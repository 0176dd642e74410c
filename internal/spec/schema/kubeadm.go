package schema

import (
	"errors"

	"filippo.io/age"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/kubernetes/kubeadm"
)

// Kubeadm holds the keys of the kubernetes section that are for a cluster that Slipway builds.
type Kubeadm struct {
	Version document.Value[KubernetesVersion] `key:"version"`
	API     document.Value[string]            `key:"api"`
	Drain   Drain                             `key:"drain"`
	Backups document.Value[Backups]           `key:"backups"`
}

// Drain is the kubernetes.drain section.
type Drain struct {
	Timeout      document.Value[Duration] `key:"timeout"`
	Force        document.Value[bool]     `key:"force"`
	ReadyTimeout document.Value[Duration] `key:"ready_timeout"`
}

// Backups is the kubernetes.backups section.
type Backups struct {
	Every      document.Value[Duration]    `key:"every"`
	Keep       document.Value[BackupCount] `key:"keep"`
	Folder     document.Value[LocalPath]   `key:"folder"`
	Server     document.Value[string]      `key:"server"`
	Recipients []AgeRecipient              `key:"recipients"`
}

// KubernetesVersion is a version of three numbers. It loses a leading v.
type KubernetesVersion string

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *KubernetesVersion) UnmarshalText(data []byte) error {
	version, err := kubeadm.ParseVersion(string(data))
	*v = KubernetesVersion(version)
	return err
}

// BackupCount is how many backups are kept.
type BackupCount int

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *BackupCount) UnmarshalText(data []byte) error {
	return parseInRange(c, data, 1, 10_000, "a number of backups")
}

// AgeRecipient is an age public key.
type AgeRecipient string

// UnmarshalText implements encoding.TextUnmarshaler. Its error does not quote the text, which may be a private key.
func (r *AgeRecipient) UnmarshalText(data []byte) error {
	if _, err := age.ParseX25519Recipient(string(data)); err != nil {
		return errors.New("this is not an age public key; write the one that starts with age1, from age-keygen")
	}
	*r = AgeRecipient(data)
	return nil
}
