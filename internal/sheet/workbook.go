package sheet

import (
	"archive/zip"
	"encoding/xml"
	"fmt"
	"io"
	"path"
	"strings"

	"tallyhook/internal/platform/fault"
)

// maxIndexBytes bounds the parts that are read whole: the list of worksheets and the styles.
const maxIndexBytes = 32 << 20

// workbook streams an XLSX file. excelize is not used for this because its row
// iterator gives neither a cell's type nor its format, which tell a date from a
// number and 007 from 7, and because it holds the archive in memory.
type workbook struct {
	parts    map[string]*zip.File
	grids    []grid
	strings  sharedStrings
	formats  []numberFormat
	date1904 bool
}

type relationships struct {
	Items []struct {
		ID     string `xml:"Id,attr"`
		Type   string `xml:"Type,attr"`
		Target string `xml:"Target,attr"`
	} `xml:"Relationship"`
}

type workbookIndex struct {
	Properties struct {
		Date1904 bool `xml:"date1904,attr"`
	} `xml:"workbookPr"`
	Worksheets []struct {
		Name  string `xml:"name,attr"`
		State string `xml:"state,attr"`
		ID    string `xml:"id,attr"`
	} `xml:"sheets>sheet"`
}

func damaged(cause error) error {
	return fault.New(fault.Invalid, "The XLSX file is damaged or was cut short (%v). Save it again and upload the new copy.", cause)
}

func openWorkbook(content *io.SectionReader) (*workbook, error) {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		return nil, damaged(err)
	}
	book := &workbook{parts: map[string]*zip.File{}}
	// The directory can be trusted: archive/zip fails a part that outgrows its stated size.
	room := uint64(MaxUnzippedBytes)
	for _, part := range archive.File {
		if part.UncompressedSize64 > room {
			return nil, fault.New(fault.TooLarge, "Unzipped, the file is larger than the limit of %d GiB. Split it, or save it as CSV.",
				MaxUnzippedBytes>>30)
		}
		room -= part.UncompressedSize64
		book.parts[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
	}
	switch {
	case book.parts["xl/workbook.xml"] != nil:
		return book, book.load()
	case book.parts["content.xml"] != nil:
		return nil, fault.New(fault.Invalid, "This is an OpenDocument file (.ods). %s", saveAs)
	case book.parts["xl/workbook.bin"] != nil:
		return nil, fault.New(fault.Invalid, "This is a binary Excel workbook (.xlsb). %s", saveAs)
	case book.parts["index/document.iwa"] != nil:
		return nil, fault.New(fault.Invalid, "This is a Numbers document. %s", saveAs)
	}
	return nil, fault.New(fault.Invalid, "This is a zip archive, not a workbook. Unpack it and upload the CSV or XLSX file inside.")
}

func (w *workbook) load() error {
	var index workbookIndex
	if err := w.decodePart("xl/workbook.xml", &index); err != nil {
		return err
	}
	w.date1904 = index.Properties.Date1904
	var links relationships
	err := w.decodePart("xl/_rels/workbook.xml.rels", &links)
	if err != nil {
		return err
	}
	targets := map[string]string{}
	for _, link := range links.Items {
		target, absolute := strings.CutPrefix(strings.ToLower(link.Target), "/")
		if !absolute {
			target = path.Join("xl", target)
		}
		switch kind := path.Base(link.Type); {
		case kind == "worksheet":
			targets[link.ID] = target
		case w.parts[target] == nil:
		case kind == "styles" && w.formats == nil:
			err = w.loadFormats(target)
		case kind == "sharedStrings" && w.strings.ends == nil:
			err = w.loadStrings(target)
		}
		if err != nil {
			return err
		}
	}
	for _, worksheet := range index.Worksheets {
		target, ok := targets[worksheet.ID]
		delete(targets, worksheet.ID)
		if ok && (worksheet.State == "" || worksheet.State == "visible") {
			w.grids = append(w.grids, grid{worksheet: worksheet.Name, records: w.records(target)})
		}
	}
	return nil
}

// part is one XML file of the archive. Its reader stops when room runs out,
// so that no single element can fill memory.
type part struct {
	io.ReadCloser
	decoder *xml.Decoder
	room    int
}

func (w *workbook) openPart(name string, room int) (*part, error) {
	file := w.parts[name]
	if file == nil {
		return nil, damaged(fmt.Errorf("%s is missing", shorten(name)))
	}
	content, err := file.Open()
	if err != nil {
		return nil, damaged(err)
	}
	opened := &part{ReadCloser: content, room: room}
	opened.decoder = xml.NewDecoder(opened)
	return opened, nil
}

func (p *part) Read(buffer []byte) (int, error) {
	if p.room <= 0 {
		return 0, errRowTooLong
	}
	n, err := p.ReadCloser.Read(buffer)
	p.room -= n
	return n, err
}

func (w *workbook) decodePart(name string, into any) error {
	content, err := w.openPart(name, maxIndexBytes)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	if err := content.decoder.Decode(into); err != nil {
		return damaged(err)
	}
	return nil
}
