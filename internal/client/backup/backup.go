// Package backup keeps encrypted snapshots of etcd in a folder. The files are a stored format: NAME.db.age is
// an etcd snapshot and NAME.pki.tar.age the cluster's certificates, each as a plain age file.
// NAME is CLUSTER-TIME-UID. Backups from before the UID was recorded are called CLUSTER-TIME.
package backup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/model/cluster"
)

const (
	snapshotSuffix = ".db.age"
	pkiSuffix      = ".pki.tar.age"
	partSuffix     = ".part"
	stamp          = "20060102T150405.000Z"
)

// Store has the backups of all clusters of one name. Other files in the folder are never touched.
type Store struct {
	Folder
	Cluster string
	// UID is that of the cluster that saves and prunes.
	UID string
}

// parse returns the backup that a file with this suffix belongs to.
func (s Store) parse(file, suffix string) (backup cluster.Backup, found bool) {
	name, fits := strings.CutSuffix(file, suffix)
	rest, named := strings.CutPrefix(name, s.Cluster+"-")
	when, uid, _ := strings.Cut(rest, "-")
	taken, err := time.Parse(stamp, when)
	backup = cluster.Backup{Name: name, TakenAt: taken, UID: uid}
	return backup, fits && named && err == nil && !strings.Contains(uid, "/")
}

// Backups returns the whole ones, whichever UID made them, newest first.
func (s Store) Backups() ([]cluster.Backup, error) {
	files, err := s.List()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	backups := []cluster.Backup{}
	for _, file := range files {
		backup, found := s.parse(file.Name(), snapshotSuffix)
		if found {
			backup.Size = file.Size()
			backups = append(backups, backup)
		}
	}
	slices.SortFunc(backups, func(a, b cluster.Backup) int { return b.TakenAt.Compare(a.TakenAt) })
	return backups, nil
}

// ErrDamaged is a snapshot that does not end in its own checksum.
var ErrDamaged = errors.New("the snapshot broke off, or is damaged")

// Save gives the snapshot its name last, and only if it is whole.
func (s Store) Save(
	ctx context.Context, now time.Time, snapshot io.Reader, pki []byte, recipients []age.Recipient,
) (cluster.Backup, error) {
	now = now.UTC().Truncate(time.Millisecond)
	backup := cluster.Backup{Name: s.Cluster + "-" + now.Format(stamp) + "-" + s.UID, TakenAt: now, UID: s.UID}
	_, err := s.write(ctx, backup.Name+pkiSuffix, bytes.NewReader(pki), recipients)
	if err != nil {
		return backup, err
	}
	backup.Size, err = s.write(ctx, backup.Name+snapshotSuffix, &checked{source: snapshot, hash: sha256.New()}, recipients)
	if err != nil {
		_ = s.Remove(backup.Name + pkiSuffix) // The next prune gets it otherwise.
	}
	return backup, err
}

func (s Store) write(ctx context.Context, name string, content io.Reader, recipients []age.Recipient) (int64, error) {
	if err := fence.Check(ctx); err != nil {
		return 0, err
	}
	file, err := s.Create(name + partSuffix)
	if err != nil {
		return 0, err
	}
	counted := &counter{Writer: file}
	encrypted, err := age.Encrypt(counted, recipients...)
	if err == nil {
		_, err = io.Copy(encrypted, content)
		err = cmp.Or(err, encrypted.Close(), file.Sync())
	}
	err = cmp.Or(err, file.Close())
	if err == nil {
		err = fence.Check(ctx)
	}
	if err == nil {
		err = s.Rename(name+partSuffix, name)
	}
	if err != nil {
		_ = s.Remove(name + partSuffix) // The next prune gets it otherwise.
	}
	return counted.size, err
}

type counter struct {
	io.Writer
	size int64
}

func (c *counter) Write(data []byte) (int, error) {
	c.size += int64(len(data))
	return c.Writer.Write(data)
}

// checked fails at the end of a snapshot unless that is the SHA-256 of the rest, as etcd sends it.
type checked struct {
	source io.Reader
	hash   hash.Hash
	tail   []byte
}

func (c *checked) Read(data []byte) (int, error) {
	n, err := c.source.Read(data)
	c.tail = append(c.tail, data[:n]...)
	body := len(c.tail) - sha256.Size
	if body > 0 {
		c.hash.Write(c.tail[:body])
		c.tail = c.tail[:copy(c.tail, c.tail[body:])]
	}
	if errors.Is(err, io.EOF) && !bytes.Equal(c.tail, c.hash.Sum(nil)) {
		err = ErrDamaged
	}
	return n, err
}

// Prune keeps the newest of this UID's backups, and removes what its failed tries have left a day or more before
// the newest. Any other backup stays, since it may be all that is left of an earlier cluster of this name.
func (s Store) Prune(ctx context.Context, keep int) error {
	backups, err := s.Backups()
	backups = slices.DeleteFunc(backups, func(backup cluster.Backup) bool { return !s.made(backup) })
	if err != nil || len(backups) == 0 {
		return err
	}
	files, err := s.List()
	failures := []error{err}
	oldest := backups[min(keep, len(backups))-1].TakenAt
	for _, file := range files {
		name, partial := strings.CutSuffix(file.Name(), partSuffix)
		backup, found := s.parse(name, snapshotSuffix)
		if !found {
			backup, found = s.parse(name, pkiSuffix)
		}
		abandoned := partial && backups[0].TakenAt.Sub(backup.TakenAt) > 24*time.Hour
		expired := backup.TakenAt.Before(oldest) || abandoned
		if !found || !s.made(backup) || !expired {
			continue
		}
		if err := fence.Check(ctx); err != nil {
			return err
		}
		failures = append(failures, s.Remove(file.Name()))
	}
	return cmp.Or(failures...)
}

func (s Store) made(backup cluster.Backup) bool { return backup.UID != "" && backup.UID == s.UID }

// OpenSnapshot opens a backup. Reading it fails, rather than ends, if the file has been cut or changed.
func (s Store) OpenSnapshot(name string, identities []age.Identity) (io.ReadCloser, error) {
	_, found := s.parse(name, "")
	if !found {
		return nil, fmt.Errorf("%q is not the name of a backup of %s; see slipway etcd list", name, s.Cluster)
	}
	file, err := s.Open(name + snapshotSuffix)
	if err != nil {
		return nil, fmt.Errorf("backup %s cannot be read; see slipway etcd list: %w", name, err)
	}
	plain, err := age.Decrypt(file, identities...)
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("backup %s cannot be opened; give the key of one of its recipients with --identity: %w", name, err)
	}
	return struct {
		io.Reader
		io.Closer
	}{plain, file}, nil
}
