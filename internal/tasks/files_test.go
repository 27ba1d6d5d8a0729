package tasks

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/platform/fault"
)

func TestAFileReadsBackWholeAndFromAnyOffset(t *testing.T) {
	t.Parallel()
	s := New(pgtest.New(t), nil, nil)
	random := rand.NewChaCha8([32]byte{1})
	for _, size := range []int{0, 1, chunkBytes - 1, chunkBytes, chunkBytes + 1, 2*chunkBytes + 7} {
		content := make([]byte, size)
		_, _ = random.Read(content)
		stored, err := s.WriteFile(t.Context(), File{Name: "a\x00.csv", ContentType: "text/csv", Owner: admin}, func(w io.Writer) error {
			_, err := io.CopyBuffer(w, struct{ io.Reader }{bytes.NewReader(content)}, make([]byte, 100_003))
			return err
		})
		check(t, err)
		file, reader, err := s.OpenFile(t.Context(), stored.ID)
		check(t, err)
		if file != stored || file.Size != int64(size) {
			t.Errorf("stored %+v, opened %+v", stored, file)
		}
		for _, offset := range []int{size, size / 2, 0} {
			_, _ = reader.Seek(int64(offset), io.SeekStart)
			if got, err := io.ReadAll(reader); err != nil || !bytes.Equal(got, content[offset:]) {
				t.Errorf("%d bytes from %d read back as %d: %v", size, offset, len(got), err)
			}
		}
	}
}

func TestUnfinishedAndExpiredFilesAreGone(t *testing.T) {
	t.Parallel()
	s := &server{Service: New(pgtest.New(t), nil, nil), t: t}
	expectMissing := func(id string) {
		t.Helper()
		if _, _, err := s.OpenFile(t.Context(), id); fault.KindOf(err) != fault.NotFound {
			t.Errorf("opening %q: %v", id, err)
		}
	}
	broken := errors.New("the upload broke off")
	_, err := s.WriteFile(t.Context(), File{}, func(w io.Writer) error {
		_, _ = w.Write(make([]byte, chunkBytes+1))
		var id string
		check(t, s.pool.QueryRow(t.Context(), `SELECT id FROM files`).Scan(&id))
		expectMissing(id)
		return broken
	})
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	s.expect(`SELECT count(*) FROM file_chunks`, "0")
	expectMissing("\x00\xff")

	write := func(w io.Writer) error {
		_, err := io.WriteString(w, "x")
		return err
	}
	old, oldErr := s.WriteFile(t.Context(), File{Name: "old"}, write)
	_, newErr := s.WriteFile(t.Context(), File{Name: "new"}, write)
	_, err = s.pool.Exec(t.Context(), `UPDATE files SET expires_at = now() - interval '2 hours' WHERE name = 'old'`)
	check(t, errors.Join(oldErr, newErr, err))
	expectMissing(old.ID)
	check(t, s.sweep(t.Context()))
	s.expect(`SELECT array_agg(name) FROM files JOIN file_chunks ON id = file_id`, "{new}")
}
