// Package migrations holds the database schema as numbered goose files, and the indexes that are built online.
package migrations

import "embed"

// OnlineIndexes is the path in Files of the index changes that do not hold up a start.
const OnlineIndexes = "online/indexes.sql"

// Files are the migrations of this version.
//
//go:embed *.sql online/indexes.sql
var Files embed.FS
