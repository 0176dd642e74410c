package embedded

import (
	"context"
	"database/sql"
	"errors"
	"os"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/service/statedir"
)

// maxFullyCheckedBytes is the size up to which every start can afford to check all pages of the database.
const maxFullyCheckedBytes = 16 << 20

// damageFinder returns what is wrong with a database, or "" if it finds nothing.
type damageFinder func(context.Context, *sql.DB) (string, error)

// CheckIntegrity reads every page of a database, and returns a *statedir.DatabaseError if it is damaged.
// It changes nothing, and works while a server has the database open.
func CheckIntegrity(ctx context.Context, database string) error {
	return checkForDamage(ctx, database, findAnyDamage)
}

func checkIntegrityAtStart(ctx context.Context, database string) error {
	info, err := os.Stat(database)
	if err != nil {
		return err
	}
	if info.Size() > maxFullyCheckedBytes {
		return checkForDamage(ctx, database, findMissingTables)
	}
	return CheckIntegrity(ctx, database)
}

func checkForDamage(ctx context.Context, database string, find damageFinder) error {
	var damage string
	err := withDatabase(database, readOnly, func(db *sql.DB) error {
		var err error
		damage, err = find(ctx, db)
		return err
	})
	if isCorruption(err) {
		damage = err.Error()
	}
	if damage != "" {
		return &statedir.DatabaseError{Database: database, Reason: text.Line(damage, 200)}
	}
	return err
}

func findMissingTables(ctx context.Context, db *sql.DB) (string, error) {
	const query = "SELECT count(*) FROM sqlite_master WHERE name IN ('namespaces', 'executions')"
	var tables int
	if err := db.QueryRowContext(ctx, query).Scan(&tables); err != nil {
		return "", err
	}
	if tables < 2 {
		return "it lacks Temporal's tables", nil
	}
	return "", nil
}

func findAnyDamage(ctx context.Context, db *sql.DB) (string, error) {
	damage, err := findMissingTables(ctx, db)
	if damage != "" || err != nil {
		return damage, err
	}

	var firstProblem string
	if err := db.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&firstProblem); err != nil {
		return "", err
	}
	if firstProblem == "ok" {
		return "", nil
	}
	return firstProblem, nil
}

func isCorruption(err error) bool {
	// These are SQLITE_CORRUPT and SQLITE_NOTADB. A primary result code is the low byte of an extended one.
	const (
		corrupt      = 11
		notADatabase = 26
	)
	var sqliteErr interface{ Code() int }
	if !errors.As(err, &sqliteErr) {
		return false
	}
	primaryCode := sqliteErr.Code() & 0xff
	return primaryCode == corrupt || primaryCode == notADatabase
}
