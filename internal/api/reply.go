package api

import (
	"encoding/json"
	"fmt"
	"net/http"

	"tallyhook/internal/platform/route"
)

func (r *Request) writeJSON(value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode reply: %w", err)
	}
	r.Writer.Header().Set("Content-Type", "application/json")
	r.Writer.WriteHeader(r.Status)
	_, _ = r.Writer.Write(append(body, '\n')) // A client that has gone cannot be told.
	return nil
}

// Problem is an error in the form of RFC 9457.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail" doc:"The cause, in a sentence."`
}

// Refuse answers a request that has not reached its route.
func Refuse(w http.ResponseWriter, cause error) {
	status, detail := route.Explain(cause)
	writeProblem(w, status, detail)
}

func writeProblem(w http.ResponseWriter, status int, detail string) {
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: detail})
}
