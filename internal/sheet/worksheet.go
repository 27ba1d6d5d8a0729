package sheet

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"tallyhook/internal/platform/fault"
)

// escapedCharacter is how XLSX spells a character that XML cannot hold.
var escapedCharacter = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)

func (w *workbook) records(name string) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		content, err := w.openPart(name, maxRowBytes)
		if err != nil {
			yield(record{}, err)
			return
		}
		defer func() { _ = content.Close() }()
		var row record
		for {
			content.room = maxRowBytes
			row, err = w.readRow(content.decoder, row)
			switch {
			case errors.Is(err, io.EOF):
				return
			case errors.Is(err, errRowTooLong):
				yield(record{}, fault.New(fault.Invalid, "Row %d is longer than the limit of %d MiB. Remove the columns that are not needed.",
					row.number, maxRowBytes>>20))
				return
			case err != nil:
				yield(record{}, damaged(err))
				return
			case !row.blank() && !yield(row, nil):
				return
			}
		}
	}
}

// readRow returns io.EOF only after the whole part has been read, which checks its checksum.
func (w *workbook) readRow(decoder *xml.Decoder, previous record) (record, error) {
	row := record{number: previous.number + 1, cells: make([]cell, 0, len(previous.cells))}
	for {
		token, err := decoder.Token()
		if err != nil {
			return row, err
		}
		switch element := token.(type) {
		case xml.EndElement:
			if element.Name.Local == "row" {
				return row, nil
			}
		case xml.StartElement:
			switch element.Name.Local {
			case "row":
				if number, err := strconv.Atoi(attribute(element, "r")); err == nil {
					row.number = number
				}
			case "c":
				if row.cells, err = w.appendCell(row.cells, decoder, element); err != nil {
					return row, err
				}
			}
		}
	}
}

func (w *workbook) appendCell(cells []cell, decoder *xml.Decoder, element xml.StartElement) ([]cell, error) {
	if letters := strings.TrimRight(attribute(element, "r"), "0123456789"); letters != "" {
		column, err := excelize.ColumnNameToNumber(letters)
		if err != nil {
			return nil, err
		}
		cells = append(cells, make([]cell, max(0, column-1-len(cells)))...)
	}
	held, err := readContent(decoder)
	if err != nil {
		return nil, err
	}
	var read cell
	switch kind, value := attribute(element, "t"), held.text; {
	case value == "" && held.formula && (kind != "str" || !held.result):
		read = cell{text: "=…", kind: errorCell}
	case value == "":
	case kind == "s":
		read.text, err = w.strings.at(value)
	case kind == "e":
		read = cell{text: value, kind: errorCell}
	case kind == "b":
		read.text = strconv.FormatBool(value == "1")
	case kind == "" || kind == "n":
		read = w.number(strings.TrimSpace(value), attribute(element, "s"))
	default:
		read.text = tidy(value)
	}
	return append(cells, read), err
}

// cellContent is what a cell or a shared string holds.
type cellContent struct {
	text string
	// result tells a formula that gave an empty text from one that was never calculated.
	formula, result bool
}

// readContent reads to the end of a cell or a shared string, joining runs of
// rich text and leaving out phonetic hints.
func readContent(decoder *xml.Decoder) (held cellContent, err error) {
	var text []byte
	var inValue, phonetic bool
	for depth := 1; depth > 0; {
		token, err := decoder.Token()
		if err != nil {
			return held, fmt.Errorf("in a cell: %w", err)
		}
		switch element := token.(type) {
		case xml.StartElement:
			depth++
			name := element.Name.Local
			held.formula = held.formula || name == "f"
			held.result = held.result || name == "v"
			phonetic = phonetic || name == "rPh"
			inValue = !phonetic && (name == "v" || name == "t")
		case xml.EndElement:
			depth--
			inValue = false
			phonetic = phonetic && element.Name.Local != "rPh"
		case xml.CharData:
			if inValue {
				text = append(text, element...)
			}
		}
	}
	held.text = unescape(string(text))
	return held, nil
}

func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escapedCharacter.ReplaceAllStringFunc(text, func(escape string) string {
		code, _ := strconv.ParseUint(escape[2:6], 16, 16)
		return string(rune(code))
	})
}

func attribute(element xml.StartElement, name string) string {
	for _, candidate := range element.Attr {
		if candidate.Name.Local == name {
			return candidate.Value
		}
	}
	return ""
}
