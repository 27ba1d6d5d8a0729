package api

import (
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"tallyhook/internal/platform/etag"
	"tallyhook/internal/platform/fault"
)

// ifMatch returns the entity tags of the If-Match header, or none if there is no such header.
// It supplies missing quotes, which a shell easily takes away. An empty header matches nothing.
func (r *Request) ifMatch() (tags []string) {
	for _, line := range r.Header.Values("If-Match") {
		for tag := range strings.SplitSeq(line, ",") {
			if tag = strings.TrimSpace(tag); tag != etag.Any {
				tag = `"` + strings.Trim(tag, `"`) + `"`
			}
			tags = append(tags, tag)
		}
	}
	return tags
}

// checkName refuses the body of a PUT that was read under another name. It is usually the wrong file.
func (r *Request) checkName(stated string) error {
	if name := r.PathValue("name"); stated != "" && stated != name {
		return fault.New(fault.Invalid, "The body's name is %.70q, and the path's is %.70q. Nothing can be renamed: to make a copy, leave the name out.", stated, name)
	}
	return nil
}

// tagged says that the handler's reply has an ETag.
func (h Handler) tagged() Handler {
	h.replyHeaders = map[string]*huma.Param{"ETag": {
		Description: "Changes with the settings and the secrets. Send it as If-Match.", Schema: &huma.Schema{Type: huma.TypeString},
	}}
	return h
}

// conditional says that the handler reads If-Match.
func (h Handler) conditional() Handler {
	h.headers = append(h.headers, &huma.Param{
		Name: "If-Match", In: "header", Schema: &huma.Schema{Type: huma.TypeString},
		Description: "An ETag. If it is not the current one, nothing changes and the answer is 412. * matches if the resource exists.",
	})
	return h
}
