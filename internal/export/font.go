package export

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"os"

	"golang.org/x/image/font/sfnt"

	"tallyhook/internal/platform/fault"
)

// Font is a TrueType font for PDFs. It is safe for concurrent use.
type Font struct {
	regular, bold []byte
	glyphs        *sfnt.Font
}

// LoadFont reads a .ttf file, which then serves for headings too. It tries the
// font out, so that a bad one fails at start-up and not at month end.
func LoadFont(path string) (*Font, error) {
	data, err := os.ReadFile(path) //nolint:gosec // The path is the operator's own setting.
	if err != nil {
		return nil, fmt.Errorf("read the PDF font: %w", err)
	}
	font, err := newFont(data, data)
	if err != nil || bytes.HasPrefix(data, []byte("OTTO")) || tryFont(font) != nil {
		return nil, fault.New(fault.Invalid, "The PDF font %s cannot be used. It must be a TrueType file (.ttf), not .otf, .ttc or .woff.", path)
	}
	return font, nil
}

func tryFont(font *Font) error {
	return drawPDF(io.Discard, font, Document{}, func(page *canvas) {
		page.addPage(portrait)
		page.text(margin, margin, page.fit("Tallyhook 0123456789"), bodyStyle)
	})
}

// The built-in font is made by scripts/build-pdf-font, and is under the licence in fonts/OFL.txt.
var (
	//go:embed fonts/NotoSans-Regular.ttf
	notoRegular []byte
	//go:embed fonts/NotoSans-Bold.ttf
	notoBold []byte
)

func builtInFont() (*Font, error) { return newFont(notoRegular, notoBold) }

func newFont(regular, bold []byte) (*Font, error) {
	glyphs, err := sfnt.Parse(regular)
	return &Font{regular: regular, bold: bold, glyphs: glyphs}, err
}

func (f *Font) has(r rune) bool {
	index, err := f.glyphs.GlyphIndex(nil, r)
	return err == nil && index != 0
}
