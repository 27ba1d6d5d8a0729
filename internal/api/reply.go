package api

import (
	"encoding/json"
	"fmt"
	"net/http"

	"tallyhook/internal/platform/listing"
)

// JSON answers with value.
func (r *Request) JSON(status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode reply: %w", err)
	}
	r.Writer.Header().Set("Content-Type", "application/json")
	r.Writer.WriteHeader(status)
	_, _ = r.Writer.Write(append(body, '\n')) // A client that has gone cannot be told.
	return nil
}

// Bytes answers with a stored body, exactly as it is.
func (r *Request) Bytes(body []byte) error {
	r.Writer.Header().Set("Content-Type", "application/octet-stream")
	_, err := r.Writer.Write(body)
	return err
}

// WriteList answers with one page of a list, each row in the shape that present gives it.
func WriteList[Row, Shape any](r *Request, page listing.Page[Row], present func(Row) Shape) error {
	var reply struct {
		Data       []Shape `json:"data"`
		NextCursor *string `json:"next_cursor"`
	}
	reply.Data = make([]Shape, len(page.Rows))
	for i, row := range page.Rows {
		reply.Data[i] = present(row)
	}
	if !page.Next.IsZero() {
		reply.NextCursor = new(page.Next.String())
	}
	return r.JSON(http.StatusOK, reply)
}

// problem is an error in the form of RFC 9457.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func writeProblem(w http.ResponseWriter, status int, detail string) {
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: detail})
}
