package main

import (
	"errors"
	"io/fs"

	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/postgresql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/common/resolver"
	"go.temporal.io/server/schema"
	versions "go.temporal.io/server/schema/postgresql/v12"
)

// inMemory returns the settings of a database in memory. Temporal creates its schema.
func inMemory() config.Persistence {
	database := &config.SQL{
		PluginName:        sqlite.PluginName,
		DatabaseName:      "temporal",
		ConnectAttributes: map[string]string{"mode": "memory", "cache": "shared"},
	}
	return config.Persistence{
		DefaultStore:     "main",
		VisibilityStore:  "main",
		NumHistoryShards: 1,
		DataStores:       map[string]config.DataStore{"main": {SQL: database}},
	}
}

// onPostgreSQL creates Temporal's databases, and returns their settings.
func onPostgreSQL(address string, logger log.Logger) (config.Persistence, error) {
	if err := createDatabase(address, "temporal", versions.Version, logger); err != nil {
		return config.Persistence{}, err
	}
	if err := createDatabase(address, "visibility", versions.VisibilityVersion, logger); err != nil {
		return config.Persistence{}, err
	}

	return config.Persistence{
		DefaultStore:     "main",
		VisibilityStore:  "visibility",
		NumHistoryShards: 4,
		DataStores: map[string]config.DataStore{
			"main":       {SQL: postgresConfig(address, "temporal")},
			"visibility": {SQL: postgresConfig(address, "visibility")},
		},
	}, nil
}

func postgresConfig(address, name string) *config.SQL {
	return &config.SQL{
		PluginName:      postgresql.PluginName,
		ConnectAddr:     address,
		ConnectProtocol: "tcp",
		User:            "postgres",
		DatabaseName:    name,
		MaxConns:        20,
		MaxIdleConns:    20,
	}
}

// createDatabase creates one of Temporal's databases, and its schema.
func createDatabase(address, name, version string, logger log.Logger) error {
	open := func(database string) (sqlplugin.AdminDB, error) {
		return sql.NewSQLAdminDB(
			sqlplugin.DbKindUnknown,
			postgresConfig(address, database),
			resolver.NewNoopResolver(),
			logger,
			metrics.NoopMetricsHandler,
		)
	}
	first, err := open("postgres")
	if err != nil {
		return err
	}
	if err := errors.Join(first.CreateDatabase(name), first.Close()); err != nil {
		return err
	}
	db, err := open(name)
	if err != nil {
		return err
	}
	defer db.Close()
	statements, err := fs.ReadFile(schema.Assets(), "postgresql/v12/"+name+"/schema.sql")
	return errors.Join(
		err,
		db.Exec(string(statements)),
		db.CreateSchemaVersionTables(),
		db.UpdateSchemaVersion(name, version, version),
	)
}
