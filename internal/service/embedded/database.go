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

// retention is how long finished runs can be browsed. State lives in open workflows, which it does not touch.
const retention = 30 * 24 * time.Hour

func sqlConfig(path string, pragmas map[string]string) *config.SQL {
	// The plugin puts the name in a URI as it is.
	return &config.SQL{PluginName: sqliteplugin.PluginName, DatabaseName: (&url.URL{Path: path}).EscapedPath(), ConnectAttributes: pragmas}
}

// ensureDatabase builds a new database under another name, so that a crash cannot leave half a schema.
func ensureDatabase(ctx context.Context, options Options) error {
	if _, err := os.Stat(options.Database); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	draft := options.Database + ".new"
	file, err := os.OpenFile(draft, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	database := sqlConfig(draft, map[string]string{"journal_mode": "off", "synchronous": "off"})
	stamp := func(db *sql.DB) error { return update(ctx, db, nil) }
	if err := errors.Join(sqlite.SetupSchema(database), createNamespace(database, options), withDatabase(draft, stamp), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(draft, options.Database)
}

func createNamespace(database *config.SQL, options Options) error {
	attributes := map[string]enums.IndexedValueType{}
	for _, name := range options.SearchAttributes {
		attributes[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
	}
	namespace, err := sqlite.NewNamespaceConfig(clusterName, options.Namespace, false, attributes)
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(retention)
	return sqlite.CreateNamespaces(database, namespace)
}
