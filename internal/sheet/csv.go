package sheet

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/formula"
)

var errRowTooLong = errors.New("row too long")

// csvGrids offers one grid for each separator. The header decides between them.
func csvGrids(content *io.SectionReader) []grid {
	separators := ",;\t|"
	head, _ := bufio.NewReader(decode(content)).Peek(len("sep=;"))
	named, declared := strings.CutPrefix(strings.ToLower(string(head)), "sep=")
	if declared && named != "" && strings.Contains(separators, named) {
		separators = named
	}
	var grids []grid
	for _, separator := range separators {
		grids = append(grids, grid{separator: separator, records: func(yield func(record, error) bool) {
			readCSV(decode(content), separator, declared, yield)
		}})
	}
	return grids
}

func decode(content *io.SectionReader) io.Reader {
	return transform.NewReader(io.NewSectionReader(content, 0, content.Size()), unicode.BOMOverride(transform.Nop))
}

func readCSV(text io.Reader, separator rune, skipFirst bool, yield func(record, error) bool) {
	source := &tape{source: text}
	reader := newCSVReader(source, separator)
	reader.LazyQuotes = true // For 5" disks and ="007".
	for number := 1; ; number++ {
		fields, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return
		}
		spaced := source.take(reader.InputOffset())
		raw := bytes.TrimLeft(spaced, "\n")
		number += len(spaced) - len(raw)
		if skipFirst { // Excel does not show the sep= line.
			skipFirst, number = false, 0
			continue
		}
		if err := checkRow(raw, separator, number, err); err != nil {
			yield(record{}, err)
			return
		}
		row := record{number: number, cells: make([]cell, len(fields))}
		for i, field := range fields {
			row.cells[i].text = tidy(unguard(field))
		}
		if !row.blank() && !yield(row, nil) {
			return
		}
	}
}

func newCSVReader(text io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = separator != '\t'
	reader.ReuseRecord = true
	return reader
}

func checkRow(raw []byte, separator rune, number int, readErr error) error {
	switch {
	case errors.Is(readErr, errRowTooLong):
		return fault.New(fault.Invalid, "Row %d is longer than the limit of %d MiB. Look for a quotation mark that is never closed.",
			number, maxRowBytes>>20)
	case readErr != nil:
		return fmt.Errorf("read row %d: %w", number, readErr)
	case bytes.IndexByte(raw, 0) >= 0:
		return fault.New(fault.Invalid, "Row %d has a NUL character: the file is damaged, or is not UTF-8 text. %s", number, saveAs)
	case !utf8.Valid(raw):
		return fault.New(fault.Invalid, "Row %d is not UTF-8 text: the file has another encoding, or is not a table. %s", number, saveAs)
	case bytes.IndexByte(bytes.TrimRight(raw, "\n"), '\n') >= 0:
		// A stray quotation mark would swallow the rows after it, so a row of several lines must be strictly right.
		if _, err := newCSVReader(bytes.NewReader(raw), separator).Read(); errors.Is(err, csv.ErrQuote) {
			return fault.New(fault.Invalid, "Row %d has a quotation mark that is not closed where its cell ends. Close or remove it.", number)
		}
	}
	return nil
}

// unguard undoes the two ways of keeping a spreadsheet from interpreting text: '=1+1 and ="007".
func unguard(field string) string {
	if rest, ok := strings.CutPrefix(field, `="`); ok && strings.Count(rest, `"`) == 1 && strings.HasSuffix(rest, `"`) {
		return rest[:len(rest)-1]
	}
	return formula.Unguard(field)
}

// tape ends every line with LF, and keeps the bytes of the row being read.
type tape struct {
	source  io.Reader
	kept    bytes.Buffer
	taken   int64
	afterCR bool
}

func (t *tape) Read(p []byte) (int, error) {
	if t.kept.Len() > maxRowBytes {
		return 0, errRowTooLong
	}
	n, err := t.source.Read(p)
	out := p[:0]
	for _, b := range p[:n] {
		switch {
		case b == '\r':
			out = append(out, '\n')
		case b != '\n' || !t.afterCR:
			out = append(out, b)
		}
		t.afterCR = b == '\r'
	}
	t.kept.Write(out)
	return len(out), err
}

// take returns the bytes from the last call's offset to this one. They last until the next Read.
func (t *tape) take(offset int64) []byte {
	raw := t.kept.Next(int(offset - t.taken))
	t.taken = offset
	return raw
}
