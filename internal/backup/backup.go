// Package backup keeps encrypted snapshots of etcd in a folder. The files are a stored format: NAME.db.age is
// an etcd snapshot and NAME.pki.tar.age the cluster's certificates, each as a plain age file.
package backup

import (
	"bytes"
	"cmp"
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

	"github.com/slipway/slipway/internal/cluster"
)

const (
	snapshotSuffix = ".db.age"
	pkiSuffix      = ".pki.tar.age"
	partSuffix     = ".part"
	stamp          = "20060102T150405.000Z"
)

// Store is one cluster's backups. Other files in the folder are never touched.
type Store struct {
	Folder
	Cluster string
}

func (s Store) takenAt(file, suffix string) (time.Time, bool) {
	rest, own := strings.CutPrefix(file, s.Cluster+"-")
	rest, fits := strings.CutSuffix(rest, suffix)
	taken, err := time.Parse(stamp, rest)
	return taken, own && fits && err == nil
}

// Backups returns the whole ones, newest first.
func (s Store) Backups() ([]cluster.Backup, error) {
	files, err := s.List()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	backups := []cluster.Backup{}
	for _, file := range files {
		if taken, own := s.takenAt(file.Name(), snapshotSuffix); own {
			backups = append(backups, cluster.Backup{Name: strings.TrimSuffix(file.Name(), snapshotSuffix), TakenAt: taken, Size: file.Size()})
		}
	}
	slices.SortFunc(backups, func(a, b cluster.Backup) int { return b.TakenAt.Compare(a.TakenAt) })
	return backups, nil
}

// ErrDamaged is a snapshot that does not end in its own checksum.
var ErrDamaged = errors.New("the snapshot broke off, or is damaged")

// Save gives the snapshot its name last, and only if it is whole.
func (s Store) Save(now time.Time, snapshot io.Reader, pki []byte, recipients []age.Recipient) (cluster.Backup, error) {
	now = now.UTC().Truncate(time.Millisecond)
	backup := cluster.Backup{Name: s.Cluster + "-" + now.Format(stamp), TakenAt: now}
	_, err := s.write(backup.Name+pkiSuffix, bytes.NewReader(pki), recipients)
	if err != nil {
		return backup, err
	}
	if backup.Size, err = s.write(backup.Name+snapshotSuffix, &checked{source: snapshot, hash: sha256.New()}, recipients); err != nil {
		_ = s.Remove(backup.Name + pkiSuffix) // The next prune gets it otherwise.
	}
	return backup, err
}

func (s Store) write(name string, content io.Reader, recipients []age.Recipient) (int64, error) {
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
	if err = cmp.Or(err, file.Close()); err == nil {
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
	if body := len(c.tail) - sha256.Size; body > 0 {
		c.hash.Write(c.tail[:body])
		c.tail = c.tail[:copy(c.tail, c.tail[body:])]
	}
	if errors.Is(err, io.EOF) && !bytes.Equal(c.tail, c.hash.Sum(nil)) {
		err = ErrDamaged
	}
	return n, err
}

// Prune keeps the newest backups, and removes what failed tries have left a day or more before the newest.
func (s Store) Prune(keep int) error {
	backups, err := s.Backups()
	if err != nil || len(backups) == 0 {
		return err
	}
	files, err := s.List()
	oldest := backups[min(keep, len(backups))-1].TakenAt
	for _, file := range files {
		for _, suffix := range []string{snapshotSuffix, pkiSuffix, snapshotSuffix + partSuffix, pkiSuffix + partSuffix} {
			taken, own := s.takenAt(file.Name(), suffix)
			abandoned := strings.HasSuffix(suffix, partSuffix) && backups[0].TakenAt.Sub(taken) > 24*time.Hour
			if own && (taken.Before(oldest) || abandoned) {
				err = cmp.Or(err, s.Remove(file.Name()))
			}
		}
	}
	return err
}

// Snapshot opens a backup. Reading it fails, rather than ends, if the file has been cut or changed.
func (s Store) Snapshot(name string, identities []age.Identity) (io.ReadCloser, error) {
	if _, own := s.takenAt(name, ""); !own {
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
