package embedded

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/Masterminds/semver/v3"
	temporalschema "go.temporal.io/server/schema"
	"go.temporal.io/server/schema/sqlite"
)

// Temporal does not record the schema versions of an SQLite database, so Slipway keeps them in a table of its own.
const (
	createVersionsTable = "CREATE TABLE slipway_schema (part TEXT PRIMARY KEY, version TEXT NOT NULL)"
	selectVersion       = "SELECT version FROM slipway_schema WHERE part = ?"
	upsertVersion       = "INSERT OR REPLACE INTO slipway_schema VALUES (?, ?)"
)

// schema is one of Temporal's two schemas, which share the database.
type schema struct {
	name string
	// version is the one that this build needs.
	version string
}

func schemas() []schema {
	return []schema{
		{name: "temporal", version: sqlite.Version},
		{name: "visibility", version: sqlite.VisibilityVersion},
	}
}

// CheckSchema returns an error if this build cannot use a database, because it is damaged or cannot be migrated.
func CheckSchema(ctx context.Context, database string) error {
	if err := CheckIntegrity(ctx, database); err != nil {
		return err
	}
	return withDatabase(database, readWrite, func(db *sql.DB) error {
		_, err := pendingMigrations(ctx, db)
		return err
	})
}

// migrate brings an older schema up to date in one transaction, after saving a copy of the database beside it.
func migrate(ctx context.Context, database string) error {
	return withDatabase(database, readWrite, func(db *sql.DB) error {
		statements, err := pendingMigrations(ctx, db)
		if err != nil {
			return err
		}
		if len(statements) == 0 {
			return nil
		}

		backup := database + ".before-" + time.Now().UTC().Format("20060102T150405Z")
		if err := Snapshot(ctx, database, backup); err != nil {
			removeErr := os.Remove(backup) // A partial copy must not pass for a backup.
			return errors.Join(fmt.Errorf("its schema was not migrated, since no backup could be made: %w", err), removeErr)
		}
		return updateSchema(ctx, db, statements)
	})
}

// updateSchema runs the statements and records this build's schema versions, all in one transaction.
func updateSchema(ctx context.Context, db *sql.DB, statements []string) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails harmlessly after a commit.

	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("migrating its schema, which stays as it was: %w", err)
		}
	}
	for _, s := range schemas() {
		if _, err := tx.ExecContext(ctx, upsertVersion, s.name, s.version); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// pendingMigrations returns the statements that bring a database up to this build's schema versions.
func pendingMigrations(ctx context.Context, db *sql.DB) ([]string, error) {
	var statements []string
	for _, s := range schemas() {
		var storedVersion string
		if err := db.QueryRowContext(ctx, selectVersion, s.name).Scan(&storedVersion); err != nil {
			return nil, fmt.Errorf("reading the version of its %s schema: %w", s.name, err)
		}
		migrations, err := s.migrationsFrom(storedVersion)
		if err != nil {
			return nil, err
		}
		statements = append(statements, migrations...)
	}
	return statements, nil
}

// migrationsFrom returns Temporal's own migration scripts for every version after the stored one.
func (s schema) migrationsFrom(storedVersion string) ([]string, error) {
	target := semver.MustParse(s.version)
	stored, err := semver.NewVersion(storedVersion)
	if err != nil || stored.GreaterThan(target) {
		return nil, fmt.Errorf("a newer Slipway has written it (%s schema %s, and this one knows %s); upgrade this one",
			s.name, storedVersion, s.version)
	}

	var statements []string
	for next := stored.IncMinor(); !next.GreaterThan(target); next = next.IncMinor() {
		folder := fmt.Sprintf("sqlite/v3/%s/versioned/v%d.%d/", s.name, next.Major(), next.Minor())
		scripts, err := readMigration(folder)
		if err != nil {
			return nil, fmt.Errorf("there is no migration from %s schema %s to %s: %w", s.name, storedVersion, s.version, err)
		}
		statements = append(statements, scripts...)
	}
	return statements, nil
}

// readMigration returns the scripts that the manifest in a folder of Temporal's embedded files lists.
func readMigration(folder string) ([]string, error) {
	encoded, err := fs.ReadFile(temporalschema.Assets(), folder+"manifest.json")
	if err != nil {
		return nil, err
	}
	var manifest struct{ SchemaUpdateCqlFiles []string }
	if err := json.Unmarshal(encoded, &manifest); err != nil {
		return nil, err
	}

	var scripts []string
	for _, name := range manifest.SchemaUpdateCqlFiles {
		script, err := fs.ReadFile(temporalschema.Assets(), folder+name)
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, string(script))
	}
	return scripts, nil
}
