package embedded

import (
	"context"
	"database/sql"
	"errors"
	"os"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/service/statedir"
)

// maxCheckedAtStart is the size up to which every start can afford to check all of a database.
const maxCheckedAtStart = 16 << 20

// CheckIntegrity reads all of a database, also while a server has it open, and changes nothing.
// It returns a *statedir.DatabaseError for one that is damaged.
func CheckIntegrity(ctx context.Context, database string) error {
	return check(ctx, database, true)
}

func checkAtStart(ctx context.Context, database string) error {
	info, err := os.Stat(database)
	if err != nil {
		return err
	}
	return check(ctx, database, info.Size() <= maxCheckedAtStart)
}

func check(ctx context.Context, database string, everyPage bool) error {
	verdict := "ok"
	err := withDatabaseIn("ro", database, func(db *sql.DB) error {
		var tables int
		const query = "SELECT count(*) FROM sqlite_master WHERE name IN ('namespaces', 'executions')"
		if err := db.QueryRowContext(ctx, query).Scan(&tables); err != nil {
			return err
		}
		if tables < 2 {
			verdict = "it lacks Temporal's tables"
			return nil
		}
		if !everyPage {
			return nil
		}
		return db.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&verdict)
	})
	if isCorruption(err) {
		verdict = err.Error()
	}
	if verdict != "ok" {
		return &statedir.DatabaseError{Database: database, Reason: text.Line(verdict, 200)}
	}
	return err
}

func isCorruption(err error) bool {
	// SQLite's primary result codes, which are the low byte of the extended ones.
	const corrupt, notADatabase = 11, 26
	var coded interface{ Code() int }
	if !errors.As(err, &coded) {
		return false
	}
	code := coded.Code() & 0xff
	return code == corrupt || code == notADatabase
}
