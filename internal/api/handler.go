package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/listing"
)

// Handler serves a route, and knows the types from which its description is generated.
// Its error becomes a problem reply, through route.Explain.
type Handler struct {
	serve func(*Request) error
	// body and reply are the types of the JSON that it reads and writes, or nil.
	body, reply reflect.Type
	// mediaTypes are those of a reply that is not JSON.
	mediaTypes []string
	// statuses say what each status of success means.
	statuses map[int]string
	query    []listing.Parameter
	// headers and replyHeaders describe those that it reads and writes.
	headers      []*huma.Param
	replyHeaders map[string]*huma.Param
}

// Returns makes a handler that answers with JSON. meaning describes the reply.
func Returns[Reply any](status int, meaning string, handle func(*Request) (Reply, error)) Handler {
	return Handler{
		reply: reflect.TypeFor[Reply](), statuses: map[int]string{status: meaning},
		serve: func(r *Request) error {
			r.Status = status
			reply, err := handle(r)
			if err != nil {
				return err
			}
			return r.writeJSON(reply)
		},
	}
}

// Decoder reads a request's JSON body over the defaults that its target holds.
type Decoder[Body any] func(target *Body) error

// Accepts is Returns for a handler that also reads a JSON body.
func Accepts[Body, Reply any](status int, meaning string, handle func(*Request, Decoder[Body]) (Reply, error)) Handler {
	handler := Returns(status, meaning, func(r *Request) (Reply, error) {
		return handle(r, func(target *Body) error { return r.readJSON(target) })
	})
	handler.body = reflect.TypeFor[Body]()
	return handler
}

// sends makes a handler that writes its own reply, which is not JSON.
func sends(meaning string, handle func(*Request) error, mediaTypes ...string) Handler {
	return Handler{serve: handle, mediaTypes: mediaTypes, statuses: map[int]string{http.StatusOK: meaning}}
}

// sendsBytes makes a handler that answers with a stored body, exactly as it is.
func sendsBytes(read func(*Request) ([]byte, error)) Handler {
	const mediaType = "application/octet-stream"
	return sends("The body.", func(r *Request) error {
		body, err := read(r)
		if err != nil {
			return err
		}
		r.Writer.Header().Set("Content-Type", mediaType)
		_, err = r.Writer.Write(body)
		return err
	}, mediaType)
}

// removes makes a handler that removes what the {name} of the path names.
func removes(remove func(context.Context, audit.Actor, string, ...string) error) Handler {
	return Handler{statuses: map[int]string{http.StatusNoContent: "Removed."}, serve: func(r *Request) error {
		if err := remove(r.Context(), r.Actor(), r.PathValue("name"), r.ifMatch()...); err != nil {
			return err
		}
		r.Writer.WriteHeader(http.StatusNoContent)
		return nil
	}}.conditional()
}

// or adds a status that the handler may choose by setting Request.Status.
func (h Handler) or(status int, meaning string) Handler {
	h.statuses[status] = meaning
	return h
}

// reading adds the query parameters that the handler reads.
func (h Handler) reading(parameters ...listing.Parameter) Handler {
	h.query = append(h.query, parameters...)
	return h
}

func (h Handler) paged() Handler {
	return h.reading(listing.Parameter{Name: "limit"}, listing.Parameter{Name: "cursor"})
}
