package custom

import (
	"net/http"
	"strings"
	"time"

	"tallyhook/internal/provider"
)

// EventHeaders includes the mapped headers, whatever their names.
func (a *adapter) EventHeaders(header http.Header) http.Header {
	kept := a.Scheme.EventHeaders(header)
	for _, name := range a.SignatureHeaders() {
		if values := header[name]; values != nil {
			kept[name] = values
		}
	}
	return kept
}

// SignAgain gives an event that has no headers those in which the source expects its id and type.
func (a *adapter) SignAgain(event provider.Original, secret string, now time.Time) (http.Header, error) {
	if len(event.Header) == 0 {
		event.Header = http.Header{}
		for setting, value := range map[string]string{"event_id_path": event.Key, "type_path": event.Type} {
			if name, isHeader := strings.CutPrefix(a.paths[setting], headerPrefix); isHeader && value != "" {
				event.Header.Set(name, value)
			}
		}
	}
	return a.Scheme.SignAgain(event, secret, now)
}
