package tasks

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

// FileLifetime is how long a stored file is kept once it is complete.
const FileLifetime = 24 * time.Hour

// chunkBytes is the size of every chunk of a file but the last.
const chunkBytes = 512 << 10

// File is an upload that awaits its task, or a download that a task made.
type File struct {
	// ID cannot be guessed. Callers still check Owner before they serve the file.
	ID          string
	Name        string
	ContentType string
	Owner       audit.Actor
	Size        int64
	ExpiresAt   time.Time
}

func missingFile() error {
	return fault.New(fault.NotFound, "This file is no longer stored. Files are kept for %.0f hours.", FileLifetime.Hours())
}

// WriteFile stores what write writes, under the Name, ContentType and Owner of file,
// and fills in the other fields. The file cannot be opened until it is complete.
func (s *Service) WriteFile(ctx context.Context, file File, write func(io.Writer) error) (File, error) {
	file.ID, file.Name = rand.Text(), postgres.Storable(file.Name)
	_, err := s.pool.Exec(ctx, `
		INSERT INTO files (id, name, content_type, owner, expires_at) VALUES ($1, $2, $3, $4, now() + $5::interval)`,
		file.ID, file.Name, postgres.Storable(file.ContentType), file.Owner, FileLifetime)
	if err != nil {
		return File{}, fmt.Errorf("store a file: %w", err)
	}
	writer := &chunkWriter{store: func(number int64, chunk []byte) error {
		_, err := s.pool.Exec(postgres.For(ctx, postgres.Nested), `INSERT INTO file_chunks VALUES ($1, $2, $3)`, file.ID, number, chunk)
		return err
	}}
	if err = write(writer); err == nil {
		err = writer.flush()
	}
	if err == nil {
		err = s.pool.QueryRow(ctx, `
			UPDATE files SET size = $2, expires_at = now() + $3::interval WHERE id = $1 RETURNING size, expires_at`,
			file.ID, writer.stored, FileLifetime).Scan(&file.Size, &file.ExpiresAt)
	}
	if err != nil {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishTimeout)
		defer cancel()
		_ = s.DeleteFile(cleanup, file.ID) // Failing that, it expires.
		return File{}, err
	}
	return file, nil
}

// OpenFile returns a file and its content. The reader holds a connection only
// while it fetches a chunk, and needs no closing.
func (s *Service) OpenFile(ctx context.Context, id string) (File, *io.SectionReader, error) {
	file, err := postgres.One(ctx, s.pool, pgx.RowToStructByName[File], missingFile(), `
		SELECT id, name, content_type, meant_by(owner, expires_at - $2::interval) AS owner, size, expires_at FROM files
		WHERE id = $1 AND size IS NOT NULL AND expires_at > now()`, postgres.Storable(id), FileLifetime)
	if err != nil {
		return File{}, nil, err
	}
	reader := &chunkReader{fetch: func(number int64) ([]byte, error) {
		return postgres.One(postgres.For(ctx, postgres.Nested), s.pool, pgx.RowTo[[]byte], missingFile(),
			`SELECT bytes FROM file_chunks WHERE file_id = $1 AND number = $2`, id, number)
	}}
	return file, io.NewSectionReader(reader, 0, file.Size), nil
}

// DeleteFile removes a file before it expires.
func (s *Service) DeleteFile(ctx context.Context, id string) error {
	_, err := s.pool.Exec(ctx, `DELETE FROM files WHERE id = $1`, postgres.Storable(id))
	return err
}

// deleteExpiredFiles waits an hour past expiry, so that a download under way can finish.
func (s *Service) deleteExpiredFiles(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `
		DELETE FROM files WHERE id IN (SELECT id FROM files WHERE expires_at < now() - interval '1 hour' LIMIT 10)`)
	return err
}

type chunkWriter struct {
	store  func(number int64, chunk []byte) error
	chunk  []byte
	stored int64
	// err sticks, so that a writer that ignores it cannot complete a file with a hole.
	err error
}

func (w *chunkWriter) Write(data []byte) (int, error) {
	written := 0
	for written < len(data) && w.err == nil {
		n := min(len(data)-written, chunkBytes-len(w.chunk))
		w.chunk = append(w.chunk, data[written:written+n]...)
		written += n
		if len(w.chunk) == chunkBytes {
			w.err = w.flush()
		}
	}
	return written, w.err
}

func (w *chunkWriter) flush() error {
	if w.err != nil || len(w.chunk) == 0 {
		return w.err
	}
	if err := w.store(w.stored/chunkBytes, w.chunk); err != nil {
		return fmt.Errorf("store a file: %w", err)
	}
	w.stored += int64(len(w.chunk))
	w.chunk = w.chunk[:0]
	return nil
}

// chunkReader keeps the chunk it read last. Its SectionReader keeps reads inside the file.
type chunkReader struct {
	fetch  func(number int64) ([]byte, error)
	mu     sync.Mutex
	number int64
	chunk  []byte
}

func (r *chunkReader) ReadAt(into []byte, offset int64) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	read := 0
	for read < len(into) {
		position := offset + int64(read)
		if number := position / chunkBytes; r.chunk == nil || r.number != number {
			chunk, err := r.fetch(number)
			if err != nil {
				return read, err
			}
			r.number, r.chunk = number, chunk
		}
		start := int(position % chunkBytes)
		if start >= len(r.chunk) {
			return read, errors.New("a stored file is shorter than its size")
		}
		read += copy(into[read:], r.chunk[start:])
	}
	return read, nil
}
