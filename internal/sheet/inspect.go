package sheet

import "slices"

const (
	// inspectedRows bounds the time that Inspect takes on a large file.
	inspectedRows = 5000
	sampleValues  = 20
)

// Inspection is what a file seems to hold, for a person to confirm.
type Inspection struct {
	// HeaderRow is the number of the row that Headers come from.
	HeaderRow int
	Headers   []Header
	// Options holds the worksheet, the guessed Mapping, and the decimal mark and
	// date order where the mapped columns show them. Pass it to Table once confirmed.
	Options Options
}

// Title returns the file's own spelling of the first of the headings that it has, or nothing. Case, spacing and punctuation do not matter.
func (i Inspection) Title(headings ...string) string {
	for _, heading := range headings {
		wanted := headerKey(heading)
		if at := slices.IndexFunc(i.Headers, func(header Header) bool { return headerKey(header.Title) == wanted }); at >= 0 {
			return i.Headers[at].Title
		}
	}
	return ""
}

// Titles lists the file's headings in their order.
func (i Inspection) Titles() []string {
	titles := make([]string, len(i.Headers))
	for at, header := range i.Headers {
		titles[at] = header.Title
	}
	return titles
}

// Header is one column of a file.
type Header struct {
	Title string
	// Samples are its first 20 different values within 5,000 rows: enough to list every status.
	Samples []string
}

// Inspect finds the header and guesses which of its cells are the wanted
// columns. A column that it cannot find is left out of the mapping.
func (f *File) Inspect(columns []Column) (Inspection, error) {
	headers, problem := f.findHeaders(columns, "")
	if len(headers) == 0 || (problem != nil && !headers[0].hasRows) {
		return Inspection{}, problem
	}
	best := headers[0]
	inspection := Inspection{HeaderRow: best.number, Options: Options{Worksheet: best.grid.worksheet, Mapping: map[string]string{}}}
	var mapped []int
	for i, found := range best.found {
		if free := slices.IndexFunc(found, func(index int) bool { return !slices.Contains(mapped, index) }); free >= 0 {
			mapped = append(mapped, found[free])
			inspection.Options.Mapping[columns[i].Name] = best.cells[found[free]].text
		}
	}
	samples := make([][]string, len(best.cells))
	seen := 0
	for row, err := range (&Table{file: f, header: best}).Rows() {
		if err != nil {
			return Inspection{}, err
		}
		for i := range samples {
			if text := row.record.at(i).text; text != "" && len(samples[i]) < sampleValues && !slices.Contains(samples[i], text) {
				samples[i] = append(samples[i], text)
			}
		}
		for _, index := range mapped {
			inspection.Options.learn(row.record.at(index))
		}
		if seen++; seen == inspectedRows {
			break
		}
	}
	for i, c := range best.cells {
		if best.keys[i] != "" {
			inspection.Headers = append(inspection.Headers, Header{Title: c.text, Samples: samples[i]})
		}
	}
	return inspection, nil
}

func (o *Options) learn(c cell) {
	if c.kind == textCell && o.Decimal == "" {
		o.Decimal = decimalEvidence(c.text)
	}
	if c.kind == textCell && o.DateOrder == "" {
		o.DateOrder = orderEvidence(c.text)
	}
}
