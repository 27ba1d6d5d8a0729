package dashboard

import (
	"errors"
	"mime/multipart"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/route"
	"tallyhook/web/templates/kit"
)

// An upload larger than this waits in a temporary file.
const uploadMemory = 1 << 20

// Request is an authorised request and the means to answer it. Its form is
// parsed, and its path, query and form hold only text.
type Request struct {
	*http.Request
	// Writer is for replies that are not pages, such as downloads.
	Writer    http.ResponseWriter
	Principal auth.Principal
	// Zone is the business time zone.
	Zone *time.Location
	// Now is the server's clock.
	Now func() time.Time
	// PublicURL has no trailing slash.
	PublicURL string

	shell *Shell
	// outcome is set once the request has been answered with a redirect.
	outcome outcome
	// kept is the posted form that the address names. keptIsGone is set in its place once it has expired.
	kept       keptForm
	keptIsGone bool
	// capture, if set, takes the page of Render in place of the browser.
	capture *templ.Component
	// isList is set if links back should return to this page's filter.
	isList bool
}

// Actor is the user's name in the audit log.
func (r *Request) Actor() audit.Actor { return r.Principal.Actor() }

// ID reads the {id} of the path.
func (r *Request) ID() (int64, error) { return route.ID(r.Request, "id") }

// Field returns a posted field without the space around it.
func (r *Request) Field(name string) string { return strings.TrimSpace(r.PostForm.Get(name)) }

// Checked reports whether a posted checkbox was ticked.
func (r *Request) Checked(name string) bool { return r.PostForm.Get(name) != "" }

// SelectedKeys returns the ids of the rows that were ticked for a kit.BulkBar: at least one.
func (r *Request) SelectedKeys() ([]string, error) {
	keys := r.PostForm[kit.SelectedField]
	if len(keys) == 0 {
		return nil, fault.New(fault.Invalid, "Tick at least one row first.")
	}
	return keys, nil
}

// Selected is SelectedKeys for rows whose ids are numbers.
func (r *Request) Selected() ([]int64, error) {
	texts, err := r.SelectedKeys()
	if err != nil {
		return nil, err
	}
	ids := make([]int64, len(texts))
	for i, text := range texts {
		if ids[i], err = strconv.ParseInt(text, 10, 64); err != nil {
			return nil, fault.New(fault.Invalid, "%.50q is not the id of a row.", text)
		}
	}
	return ids, nil
}

// Upload opens the file chosen in a kit.FileField. The caller closes it.
func (r *Request) Upload(name string) (multipart.File, *multipart.FileHeader, error) {
	if r.MultipartForm == nil || len(r.MultipartForm.File[name]) == 0 {
		return nil, nil, fault.At(name, fault.New(fault.Invalid, "Choose a file first."))
	}
	file, header, err := r.FormFile(name)
	if err == nil {
		header.Filename = strings.ReplaceAll(strings.ToValidUTF8(header.Filename, "\uFFFD"), "\x00", "")
	}
	return file, header, err
}

func (r *Request) readForm() error {
	err := r.ParseForm()
	if err == nil {
		err = r.ParseMultipartForm(uploadMemory)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return err
	}
	if err != nil && !errors.Is(err, http.ErrNotMultipart) {
		return fault.New(fault.Invalid, "The form cannot be read: %.200v.", err)
	}
	return route.RequireText(r.PostForm)
}

func (r *Request) removeUploads() {
	if r.MultipartForm == nil {
		return
	}
	if err := r.MultipartForm.RemoveAll(); err != nil {
		r.shell.config.Log.WarnContext(r.Context(), "an uploaded file was left behind", "error", err)
	}
}
