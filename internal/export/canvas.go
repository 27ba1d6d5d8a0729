package export

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/jung-kurt/gofpdf"
)

// size is in points, as is every length on a page.
type size struct{ width, height float64 }

type colour struct{ red, green, blue int }

type textStyle struct {
	size   float64
	bold   bool
	colour colour
}

// canvas is all that a report may do with gofpdf. That library is archived, so no other file imports it.
type canvas struct {
	pdf *gofpdf.Fpdf
	lettering
	style textStyle
}

// drawPDF turns the library's panics into errors: it has them for fonts and text it does not expect.
func drawPDF(out io.Writer, font *Font, document Document, draw func(*canvas)) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("draw PDF: %v", cause)
		}
	}()
	c := &canvas{pdf: gofpdf.New("P", "pt", "A4", ""), lettering: lettering{font: font, drawable: map[rune]bool{}}}
	// The library writes into the font's bytes.
	c.pdf.AddUTF8FontFromBytes("text", "", bytes.Clone(font.regular))
	c.pdf.AddUTF8FontFromBytes("text", "B", bytes.Clone(font.bold))
	c.pdf.SetAutoPageBreak(false, 0)
	c.pdf.AliasNbPages("\x01unused\x01") // By default it replaces {nb} in anyone's text.
	c.pdf.SetTitle(basicPlane(document.Title), true)
	c.pdf.SetAuthor(basicPlane(document.Author), true)
	c.pdf.SetCreator("Tallyhook", false)
	c.pdf.SetCreationDate(document.Made)
	draw(c)
	return c.pdf.Output(out)
}

// basicPlane removes what the library cannot encode.
func basicPlane(text string) string {
	return strings.Map(func(r rune) rune {
		if r > 0xffff {
			return unicode.ReplacementChar
		}
		return r
	}, printable(text))
}

func (c *canvas) addPage(page size) {
	c.pdf.AddPageFormat("P", gofpdf.SizeType{Wd: page.width, Ht: page.height})
}

func (c *canvas) pages() int { return c.pdf.PageCount() }

// revisit draws on an earlier page from now on.
func (c *canvas) revisit(page int) {
	c.pdf.SetPage(page)
	c.style = textStyle{}
}

func (c *canvas) use(style textStyle) {
	if style == c.style {
		return
	}
	c.style = style
	weight := ""
	if style.bold {
		weight = "B"
	}
	c.pdf.SetFont("text", weight, style.size)
	// With the same colour for fill and text, the library does not repeat it for every cell.
	c.pdf.SetFillColor(style.colour.red, style.colour.green, style.colour.blue)
	c.pdf.SetTextColor(style.colour.red, style.colour.green, style.colour.blue)
}

func (c *canvas) width(text string, style textStyle) float64 {
	c.use(style)
	return c.pdf.GetStringWidth(text)
}

// text draws one line whose top left corner is at x, y.
func (c *canvas) text(x, y float64, line string, style textStyle) {
	if line != "" {
		c.use(style)
		c.pdf.Text(x, y+style.size, line)
	}
}

func (c *canvas) box(x, y, width, height float64, fill colour) {
	c.pdf.SetFillColor(fill.red, fill.green, fill.blue)
	c.pdf.Rect(x, y, width, height, "F")
	c.pdf.SetFillColor(c.style.colour.red, c.style.colour.green, c.style.colour.blue)
}

// wrap breaks text into lines no wider than limit: between words or numbered characters where it can, and inside a long id where it must.
func (c *canvas) wrap(text string, limit float64, style textStyle) (lines []string) {
	const rounding = 0.01
	for paragraph := range strings.SplitSeq(text, "\n") {
		for c.width(paragraph, style) > limit+rounding {
			end, used := 0, 0.0
			for at, r := range paragraph {
				if used += c.width(string(r), style); used > limit+rounding && at > 0 {
					break
				}
				end = at + len(string(r))
			}
			if space := strings.LastIndexByte(paragraph[:min(end+1, len(paragraph))], ' '); space > 0 {
				end = space
			} else if number := strings.LastIndex(paragraph[:min(end+len(numberStart), len(paragraph))], numberStart); number > 0 {
				end = number
			}
			lines, paragraph = append(lines, paragraph[:end]), strings.TrimLeft(paragraph[end:], " ")
		}
		lines = append(lines, paragraph)
	}
	return lines
}
