// Package sheet reads tables from CSV and XLSX files as people save them. What
// can be read only one way is read; anything else is a fault that names the
// row, the column, the value and the fix.
//
// Spool an upload, then ask for its Table. Inspect first when a person has to
// confirm which column is which.
package sheet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"tallyhook/internal/platform/fault"
)

// Limits on a file. A million orders take about 100 MiB as CSV and 450 MiB as unzipped XLSX.
const (
	MaxBytes         = 256 << 20
	MaxUnzippedBytes = 2 << 30
	maxRowBytes      = 1 << 20
)

const saveAs = "Save it as XLSX or as CSV UTF-8."

// File is a spooled upload. It is not safe for concurrent use.
type File struct {
	content *tempFile
	grids   []grid
	// workbook is nil for CSV.
	workbook *workbook
}

// A grid is one way to see a file as rows: a worksheet, or text split at one separator.
type grid struct {
	worksheet string
	separator rune
	// records starts again from the top on every call.
	records iter.Seq2[record, error]
}

// Spool copies an upload to a temporary file, and tells CSV from XLSX by its
// content. The caller closes the File.
func Spool(upload io.Reader) (*File, error) { return spool(upload, MaxBytes) }

func spool(upload io.Reader, limit int64) (*File, error) {
	content, err := newTempFile()
	if err != nil {
		return nil, err
	}
	file := &File{content: content}
	size, err := io.Copy(content, io.LimitReader(upload, limit+1))
	switch {
	case err != nil:
		err = fmt.Errorf("spool upload: %w", err)
	case size > limit:
		err = fault.New(fault.TooLarge, "The file is larger than the limit of %d MiB. Split it into smaller files.", limit>>20)
	case size == 0:
		err = fault.New(fault.Invalid, "The file is empty.")
	default:
		err = file.open(io.NewSectionReader(content, 0, size))
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func (f *File) open(content *io.SectionReader) error {
	head := make([]byte, 16)
	n, err := content.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("read spooled upload: %w", err)
	}
	starts := func(mark string) bool { return bytes.HasPrefix(bytes.ToLower(head[:n]), bytes.ToLower([]byte(mark))) }
	switch {
	case starts("PK\x03\x04"):
		if f.workbook, err = openWorkbook(content); err != nil {
			return err
		}
		f.grids = f.workbook.grids
	case bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0")):
		return fault.New(fault.Invalid, "This is an old Excel file (.xls), or a workbook with a password. %s", saveAs)
	case starts("%PDF"):
		return fault.New(fault.Invalid, "This is a PDF, which holds no table to read. Export the data as CSV or XLSX.")
	case starts("<?xml"), starts("<html"), starts("<!doctype"), starts("<table"):
		return fault.New(fault.Invalid, "This is a web page or an XML file. Open it in a spreadsheet program. %s", saveAs)
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return fault.New(fault.Invalid, "This is a gzip archive. Unpack it and upload the file inside.")
	default:
		f.grids = csvGrids(content)
	}
	return nil
}

// Close frees the temporary files.
func (f *File) Close() error {
	if f.workbook != nil {
		return errors.Join(f.workbook.strings.close(), f.content.Close())
	}
	return f.content.Close()
}

// tempFile is unlinked at once where the system allows, so a killed process leaves nothing behind.
type tempFile struct {
	*os.File
	unlinked bool
}

func newTempFile() (*tempFile, error) {
	file, err := os.CreateTemp("", "tallyhook-sheet-*")
	if err != nil {
		return nil, fmt.Errorf("create temporary file: %w", err)
	}
	return &tempFile{File: file, unlinked: os.Remove(file.Name()) == nil}, nil
}

func (t *tempFile) Close() error {
	err := t.File.Close()
	if !t.unlinked {
		err = errors.Join(err, os.Remove(t.Name()))
	}
	return err
}
