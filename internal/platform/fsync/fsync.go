// Package fsync makes changes to folders survive a power cut.
package fsync

import (
	"errors"
	"os"
)

// Dir writes a folder's list of files to disk, which a rename needs to be durable.
func Dir(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
