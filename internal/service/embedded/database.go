package embedded

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/server/common/config"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"
)

// retention is how long finished runs can be browsed. State lives in open workflows, which retention does not affect.
const retention = 30 * 24 * time.Hour

// accessMode is the mode in an SQLite URI. Neither mode creates a database.
type accessMode string

const (
	readOnly  accessMode = "ro"
	readWrite accessMode = "rw"
)

// withDatabase opens a database for the duration of a call. Temporal's SQLite plugin has registered the driver.
func withDatabase(path string, mode accessMode, use func(*sql.DB) error) error {
	uri := "file:" + escapePath(path) + "?mode=" + string(mode) + "&_pragma=busy_timeout(10000)"
	db, err := sql.Open("sqlite", uri)
	if err != nil {
		return err
	}
	useErr := use(db)
	return errors.Join(useErr, db.Close())
}

func sqlConfig(path string, pragmas map[string]string) *config.SQL {
	return &config.SQL{
		PluginName:        sqliteplugin.PluginName,
		DatabaseName:      escapePath(path), // The plugin puts the name into a URI without escaping it.
		ConnectAttributes: pragmas,
	}
}

func escapePath(path string) string {
	return (&url.URL{Path: path}).EscapedPath()
}

// Snapshot writes a consistent copy of a database. It works while a server has the database open.
func Snapshot(ctx context.Context, database, destination string) error {
	// The file is created first so that only its owner can read it. SQLite accepts an empty file as the target.
	if err := os.WriteFile(destination, nil, 0o600); err != nil {
		return err
	}
	return withDatabase(database, readWrite, func(db *sql.DB) error {
		_, err := db.ExecContext(ctx, "VACUUM INTO ?", destination)
		return err
	})
}

// createDatabaseIfMissing builds a new database under a temporary name, so that a crash cannot leave half a schema.
func createDatabaseIfMissing(ctx context.Context, options Options) error {
	_, err := os.Stat(options.Database)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	draft := options.Database + ".new"
	file, err := os.OpenFile(draft, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()

	if err := initializeDatabase(ctx, draft, options); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	// Closing any descriptor of a file releases the process's locks on it, so this must precede the server's start.
	if err := file.Close(); err != nil {
		return err
	}
	return os.Rename(draft, options.Database)
}

func initializeDatabase(ctx context.Context, path string, options Options) error {
	// The draft needs no journal, since it is built again after a crash.
	database := sqlConfig(path, map[string]string{"journal_mode": "off", "synchronous": "off"})
	if err := sqlite.SetupSchema(database); err != nil {
		return err
	}
	if err := createNamespace(database, options); err != nil {
		return err
	}
	return withDatabase(path, readWrite, func(db *sql.DB) error {
		return updateSchema(ctx, db, []string{createVersionsTable})
	})
}

func createNamespace(database *config.SQL, options Options) error {
	attributes := map[string]enums.IndexedValueType{}
	for _, name := range options.SearchAttributes {
		attributes[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
	}

	const isGlobal = false
	namespace, err := sqlite.NewNamespaceConfig(clusterName, options.Namespace, isGlobal, attributes)
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(retention)
	return sqlite.CreateNamespaces(database, namespace)
}
