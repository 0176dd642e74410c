package embedded

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"time"

	"github.com/Masterminds/semver/v3"
	"go.temporal.io/server/schema"
	"go.temporal.io/server/schema/sqlite"
)

// part is one of Temporal's two schemas, which share the database.
type part struct {
	name string
	// current is this build's version. unrecorded is that of a database from before versions were written down.
	current, unrecorded string
}

func parts() []part {
	return []part{{"temporal", sqlite.Version, "0.11"}, {"visibility", sqlite.VisibilityVersion, "0.1"}}
}

const versionsTable = "CREATE TABLE IF NOT EXISTS slipway_schema (part TEXT PRIMARY KEY, version TEXT NOT NULL)"

func withDatabase(path string, do func(*sql.DB) error) error { return withDatabaseIn("rw", path, do) }

// withDatabaseIn uses the driver that Temporal's plugin has registered.
func withDatabaseIn(mode, path string, do func(*sql.DB) error) error {
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: path}).EscapedPath()+"?mode="+mode+"&_pragma=busy_timeout(10000)")
	if err != nil {
		return err
	}
	return errors.Join(do(db), db.Close())
}

// Snapshot writes a consistent copy of a database, also while a server has it open.
func Snapshot(ctx context.Context, database, to string) error {
	if err := os.WriteFile(to, nil, 0o600); err != nil {
		return err
	}
	return withDatabase(database, func(db *sql.DB) error {
		_, err := db.ExecContext(ctx, "VACUUM INTO ?", to)
		return err
	})
}

// CheckSchema returns why this build cannot use a database, or nil.
func CheckSchema(ctx context.Context, database string) error {
	if err := CheckIntegrity(ctx, database); err != nil {
		return err
	}
	return withDatabase(database, func(db *sql.DB) error {
		_, err := pendingUpdates(ctx, db)
		return err
	})
}

// migrate brings an older schema up to date, all or nothing, after it has put a copy of the database aside.
func migrate(ctx context.Context, database string) error {
	return withDatabase(database, func(db *sql.DB) error {
		updates, err := pendingUpdates(ctx, db)
		if err != nil || len(updates) == 0 {
			return err
		}
		backup := database + ".before-" + time.Now().UTC().Format("20060102T150405Z")
		if err := Snapshot(ctx, database, backup); err != nil {
			return errors.Join(fmt.Errorf("its schema was not migrated, since no backup could be made: %w", err), os.Remove(backup))
		}
		return update(ctx, db, updates)
	})
}

// update runs the statements, and records this build's versions.
func update(ctx context.Context, db *sql.DB, statements []string) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails after a commit.
	for _, statement := range append(statements, versionsTable) {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("migrating its schema, which stays as it was: %w", err)
		}
	}
	for _, p := range parts() {
		if _, err := tx.ExecContext(ctx, "INSERT OR REPLACE INTO slipway_schema VALUES (?, ?)", p.name, p.current); err != nil {
			return err
		}
	}
	return tx.Commit()
}

func pendingUpdates(ctx context.Context, db *sql.DB) (statements []string, err error) {
	var recorded bool
	if err := db.QueryRowContext(ctx, "SELECT count(*) FROM sqlite_master WHERE name = 'slipway_schema'").Scan(&recorded); err != nil {
		return nil, err
	}
	for _, p := range parts() {
		found := p.unrecorded
		if recorded {
			if err := db.QueryRowContext(ctx, "SELECT version FROM slipway_schema WHERE part = ?", p.name).Scan(&found); err != nil {
				return nil, err
			}
		}
		more, err := p.updatesSince(found)
		statements = append(statements, more...)
		if err != nil {
			return nil, err
		}
	}
	return statements, nil
}

// updatesSince reads Temporal's own scripts.
func (p part) updatesSince(found string) (statements []string, err error) {
	from, err := semver.NewVersion(found)
	if err != nil || from.GreaterThan(semver.MustParse(p.current)) {
		return nil, fmt.Errorf("a newer Slipway has written it (%s schema %s, and this one knows %s); upgrade this one", p.name, found, p.current)
	}
	for next := from.IncMinor(); !next.GreaterThan(semver.MustParse(p.current)); next = next.IncMinor() {
		folder := fmt.Sprintf("sqlite/v3/%s/versioned/v%d.%d/", p.name, next.Major(), next.Minor())
		var manifest struct{ SchemaUpdateCqlFiles []string }
		content, err := fs.ReadFile(schema.Assets(), folder+"manifest.json")
		if err := cmp.Or(err, json.Unmarshal(content, &manifest)); err != nil {
			return nil, fmt.Errorf("there is no way from %s schema %s to %s: %w", p.name, found, p.current, err)
		}
		for _, name := range manifest.SchemaUpdateCqlFiles {
			content, err = fs.ReadFile(schema.Assets(), folder+name)
			if err != nil {
				return nil, err
			}
			statements = append(statements, string(content))
		}
	}
	return statements, nil
}
