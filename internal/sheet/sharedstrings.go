package sheet

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"

	"tallyhook/internal/platform/fault"
)

const (
	maxSharedStrings = 16_000_000
	pageBytes        = 4 << 10
	cachedPages      = 1024
)

// sharedStrings is a workbook's table of texts. Every id of a large file is in
// it, so the texts stay on disk behind a 4 MiB cache, at four bytes of memory each.
type sharedStrings struct {
	file  *tempFile
	ends  []uint32
	cache [cachedPages]page
}

type page struct {
	number int
	bytes  []byte
}

func (w *workbook) loadStrings(name string) error {
	content, err := w.openPart(name, maxRowBytes)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	table := &w.strings
	if table.file, err = newTempFile(); err != nil {
		return err
	}
	table.ends = []uint32{0}
	out := bufio.NewWriterSize(table.file, 64<<10)
	for end := uint32(0); len(table.ends) <= maxSharedStrings; {
		token, err := content.decoder.Token()
		if errors.Is(err, io.EOF) {
			return out.Flush()
		} else if err != nil {
			return damaged(err)
		}
		if element, ok := token.(xml.StartElement); !ok || element.Name.Local != "si" {
			continue
		}
		content.room = maxRowBytes
		held, err := readContent(content.decoder)
		if err != nil {
			return damaged(err)
		}
		n, _ := out.WriteString(tidy(held.text)) // Flush reports a failed write.
		end += uint32(n)                         //nolint:gosec // The unzipped limit keeps the sum within 32 bits.
		table.ends = append(table.ends, end)
	}
	return fault.New(fault.TooLarge, "The workbook holds more than the limit of %d million different texts. Split it, or save it as CSV.",
		maxSharedStrings/1_000_000)
}

func (s *sharedStrings) at(reference string) (string, error) {
	index, err := strconv.Atoi(reference)
	if err != nil || index < 0 || index >= len(s.ends)-1 {
		return "", fmt.Errorf("text %q is missing", shorten(reference))
	}
	start, end := int(s.ends[index]), int(s.ends[index+1])
	text := make([]byte, end-start)
	for offset := start; offset < end; {
		bytes, err := s.page(offset / pageBytes)
		if err != nil {
			return "", err
		}
		offset += copy(text[offset-start:], bytes[offset%pageBytes:])
	}
	return string(text), nil
}

func (s *sharedStrings) page(number int) ([]byte, error) {
	slot := &s.cache[number%cachedPages]
	if slot.bytes == nil {
		slot.bytes = make([]byte, pageBytes)
	} else if slot.number == number {
		return slot.bytes, nil
	}
	slot.number = number
	if _, err := s.file.ReadAt(slot.bytes, int64(number)*pageBytes); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return slot.bytes, nil
}

func (s *sharedStrings) close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
