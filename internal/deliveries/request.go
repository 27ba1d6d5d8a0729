package deliveries

import (
	"context"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
	"tallyhook/internal/provider"
)

// LargestBody is the highest that the limit on a body can be set, and so bounds every body that was ever accepted.
const LargestBody = 64 << 20

// maxSampleBytes is all that a form can send back.
const maxSampleBytes = 1 << 20

// StoredRequest is a delivery's row in delivery_requests. Its Body is nil once it has been purged.
type StoredRequest struct {
	Headers, Body []byte
	// Packed stands for both until Open is called.
	Packed  []byte
	InBatch bool
}

// RequestColumns select a StoredRequest.
const RequestColumns = `headers, body, packed, batch_id IS NOT NULL AS in_batch`

// Open unpacks the request, if it is packed.
func (r *StoredRequest) Open() (err error) {
	if r.Packed != nil {
		r.Headers, r.Body, err = Unpack(r.Packed)
		r.Packed = nil
	}
	return err
}

func (r StoredRequest) received() provider.Request {
	return provider.Request{Header: DecodeHeaders(r.Headers), Body: r.Body, InBatch: r.InBatch}
}

// Unzipped returns the request for an adapter to parse.
func (r StoredRequest) Unzipped() provider.Request {
	request, _ := r.received().Unzipped(LargestBody) // A body that cannot be unzipped was judged malformed, and is not processed.
	return request
}

// Request is a delivery as it arrived.
type Request struct {
	RemoteAddr string
	// Headers have their credentials hidden.
	Headers []Header
	// Body is exact, and so is all of a batch, unless Partial is set.
	Body []byte
	// Partial is set when Body has only this delivery's event, because another of its batch has been erased or purged.
	Partial bool

	stored StoredRequest
}

// GetRequest returns a delivery's request, or a fault.NotFound once it has been purged.
func GetRequest(ctx context.Context, db postgres.Querier, id int64) (Request, error) {
	return getRequest(ctx, db, id, `(SELECT body FROM delivery_batches WHERE id = batch_id)`, "")
}

// getOwnRequest is GetRequest without the other events of a batch.
func getOwnRequest(ctx context.Context, db postgres.Querier, id int64, lock string) (Request, error) {
	return getRequest(ctx, db, id, `NULL::bytea`, lock)
}

func getRequest(ctx context.Context, db postgres.Querier, id int64, whole, lock string) (Request, error) {
	row, err := postgres.One(ctx, db, pgx.RowToStructByName[struct {
		StoredRequest
		RemoteAddr string
		Whole      []byte
	}], fault.New(fault.NotFound, "The body of delivery %d is no longer stored.", id), `
		SELECT remote_addr, `+RequestColumns+`, `+whole+` AS whole FROM delivery_requests WHERE delivery_id = $1 `+lock, id)
	if err == nil {
		err = row.Open()
	}
	request := Request{RemoteAddr: row.RemoteAddr, Headers: shownHeaders(DecodeHeaders(row.Headers)), Body: row.Whole, stored: row.StoredRequest}
	if row.Whole == nil {
		request.Body, request.Partial = row.Body, row.InBatch
	}
	return request, err
}

func (r Request) exact() provider.Request {
	return provider.Request{Header: DecodeHeaders(r.stored.Headers), Body: r.Body}
}

// Zipped reports whether Body is gzip.
func (r Request) Zipped() bool { return r.exact().IsZipped() }

// Sample returns Body unzipped, to try a source's settings on.
func (r Request) Sample() []byte {
	request, _ := r.exact().Unzipped(maxSampleBytes) // What could be unzipped shows what is wrong.
	return request.Body
}

// Content returns the delivery's own event for Readable: unzipped, and with a form's fields decoded.
func (r Request) Content() []byte {
	received := r.stored.received()
	request, _ := received.Unzipped(MaxShownBytes) // The start is all that a page shows.
	if len(request.Body) == 0 {
		return received.Body
	}
	return decodedForm(request)
}
