package postgres

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Work is a kind of work that has a share of the server's connections to itself.
type Work string

// The kinds of work. The job queue and the tasks' heartbeats have no kind: their statements
// are short, so they may use any free connection, and some are always left for them.
const (
	Crediting Work = "crediting"
	Notifying Work = "notifying"
	// Requests are the pages and the API.
	Requests Work = "requests"
	// Background is the tasks and loops that hold a connection for one short step at a time.
	Background Work = "background"
	// Bulk holds one connection for a whole import or export.
	Bulk Work = "bulk"
	// Nested is a single statement whose caller may already hold a connection. If it drew on
	// its caller's share, enough callers at once would wait for each other for ever.
	Nested Work = "nested"
)

type workKey struct{}

// For returns a context whose connections come out of the share of work.
func For(ctx context.Context, work Work) context.Context {
	return context.WithValue(ctx, workKey{}, work)
}

// Shares divides one pool between the kinds of work. Each kind has some connections that no other
// can take, and all of them may borrow the spare ones.
//
// It is the pool's tracer, because that is the only hook that pgxpool calls before a caller
// starts to wait for a connection. So services keep a plain pool, and only contexts differ.
type Shares struct {
	size   int32
	byWork map[Work]*share
	spare  semaphore
	// taken maps each acquired *pgx.Conn to the semaphore that admitted it.
	taken sync.Map
}

type share struct {
	reserved semaphore
	waiting  atomic.Int64
}

// semaphore holds one item for each connection in use. It is a channel so that a caller can wait for either of two.
type semaphore chan struct{}

// NewShares divides a pool of at least 8 connections.
func NewShares(size int32) *Shares {
	sixteenths := func(count int32) int32 { return max(1, size*count/16) }
	s := &Shares{size: size, byWork: map[Work]*share{}}
	spare := size - sixteenths(2) // Those are left for the job queue.
	for work, count := range map[Work]int32{Crediting: 2, Notifying: 1, Requests: 3, Background: 1, Bulk: 1, Nested: 1} {
		s.byWork[work] = &share{reserved: make(semaphore, sixteenths(count))}
		spare -= sixteenths(count)
	}
	s.spare = make(semaphore, spare)
	return s
}

// Open is the package's Open for the pool that s divides.
func (s *Shares) Open(ctx context.Context, url string) (*pgxpool.Pool, error) {
	return open(ctx, url, s.size, s)
}

// Waiting counts the callers of each kind that are waiting for a connection.
func (s *Shares) Waiting() map[Work]int64 {
	waiting := map[Work]int64{}
	for work, share := range s.byWork {
		waiting[work] = share.waiting.Load()
	}
	return waiting
}

// detach takes a connection out of the pool for good. It comes out of no share, since the pool never reports its release.
func detach(ctx context.Context, pool *pgxpool.Pool) (*pgx.Conn, error) {
	conn, err := pool.Acquire(context.WithValue(ctx, workKey{}, nil))
	if err != nil {
		return nil, err
	}
	return conn.Hijack(), nil
}

type admittedKey struct{}

// TraceAcquireStart waits until the caller's share has room. If ctx ends first, the pool returns its error.
func (s *Shares) TraceAcquireStart(ctx context.Context, _ *pgxpool.Pool, _ pgxpool.TraceAcquireStartData) context.Context {
	work, limited := ctx.Value(workKey{}).(Work)
	if !limited {
		return ctx
	}
	share := s.byWork[work]
	select {
	case share.reserved <- struct{}{}:
		return context.WithValue(ctx, admittedKey{}, share.reserved)
	default:
	}
	share.waiting.Add(1)
	defer share.waiting.Add(-1)
	select {
	case share.reserved <- struct{}{}:
		return context.WithValue(ctx, admittedKey{}, share.reserved)
	case s.spare <- struct{}{}:
		return context.WithValue(ctx, admittedKey{}, s.spare)
	case <-ctx.Done():
		return ctx
	}
}

// TraceAcquireEnd ties the caller's place to its connection, or frees it if there is none.
func (s *Shares) TraceAcquireEnd(ctx context.Context, _ *pgxpool.Pool, data pgxpool.TraceAcquireEndData) {
	admitted, limited := ctx.Value(admittedKey{}).(semaphore)
	switch {
	case !limited:
	case data.Conn == nil:
		<-admitted
	default:
		s.taken.Store(data.Conn, admitted)
	}
}

// TraceRelease frees the connection's place.
func (s *Shares) TraceRelease(_ *pgxpool.Pool, data pgxpool.TraceReleaseData) {
	if admitted, limited := s.taken.LoadAndDelete(data.Conn); limited {
		<-admitted.(semaphore)
	}
}

// TraceQueryStart does nothing. Every tracer must have it.
func (*Shares) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

// TraceQueryEnd does nothing. Every tracer must have it.
func (*Shares) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}
