// Package migrations holds the database schema as numbered goose files.
package migrations

import "embed"

// Files are the migrations of this version.
//
//go:embed *.sql
var Files embed.FS
