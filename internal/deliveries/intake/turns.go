package intake

import (
	"context"
	"runtime"

	"golang.org/x/sync/semaphore"

	"tallyhook/internal/platform/admission"
	"tallyhook/internal/sources"
)

const (
	// quickBody is the largest body that is classified without waiting for a turn.
	quickBody = 8 << 10
	// maxInLine keeps the requests that wait for one sort of turn from taking every connection.
	maxInLine = 256
)

// line lets a few requests work at once, and a few more wait.
type line struct{ places, turns *semaphore.Weighted }

func newLine(atOnce int) line {
	return line{places: semaphore.NewWeighted(maxInLine), turns: semaphore.NewWeighted(int64(atOnce))}
}

// run returns admission.ErrNoRoom if the line is full, or ctx ends before the turn comes.
func (l line) run(ctx context.Context, work func()) error {
	if !l.places.TryAcquire(1) {
		return admission.ErrNoRoom
	}
	defer l.places.Release(1)
	if l.turns.Acquire(ctx, 1) != nil {
		return admission.ErrNoRoom
	}
	defer l.turns.Release(1)
	work()
	return nil
}

// lines bound the memory of classifying, which is done for forgeries too. Unzipping takes a whole MaxBody
// for a few bytes, and a provider that signs its JSON in sorted form takes sixty times a body's size.
// Each sort of body has its own line, so that a flood of one holds up no other.
type lines struct{ medium, large, zipped line }

func newLines() lines {
	return lines{medium: newLine(min(runtime.GOMAXPROCS(0), 4)), large: newLine(1), zipped: newLine(1)}
}

func (l lines) runBySize(ctx context.Context, size int, work func()) error {
	switch {
	case size > admission.SmallBody:
		return l.large.run(ctx, work)
	case size > quickBody:
		return l.medium.run(ctx, work)
	}
	work()
	return nil
}

// classifyInTurn is classify within the lines. A zipped body waits in theirs unless it is signed as it came.
func (s *Service) classifyInTurn(ctx context.Context, set *sources.Set, in incoming) (classified *arrival, err error) {
	source := set.Find(in.source)
	if source == nil {
		return s.classify(set, in), nil
	}
	err = s.lines.runBySize(ctx, len(in.Body), func() {
		if in.IsZipped() {
			if _, err := source.Verify(in.Request, in.receivedAt); err != nil {
				return
			}
		}
		classified = s.classify(set, in)
	})
	if err == nil && classified == nil {
		err = s.lines.zipped.run(ctx, func() { classified = s.classify(set, in) })
	}
	return classified, err
}
