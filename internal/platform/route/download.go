package route

import (
	"mime"
	"net/http"
	"time"
)

// stallTime is how long a client may leave a download unread.
const stallTime = time.Minute

// Download marks the reply as a file to save. The writer that it returns has no limit on its
// whole time, but fails when the client stops reading, which frees what the download holds.
func Download(w http.ResponseWriter, name, contentType string) http.ResponseWriter {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // A writer that has no deadlines has none to lift.
	return downloadWriter{w}
}

type downloadWriter struct{ http.ResponseWriter }

func (w downloadWriter) Write(data []byte) (written int, err error) {
	const step = 64 << 10
	controller := http.NewResponseController(w.ResponseWriter)
	for written < len(data) && err == nil {
		var n int
		_ = controller.SetWriteDeadline(time.Now().Add(stallTime))
		n, err = w.ResponseWriter.Write(data[written:min(written+step, len(data))])
		written += n
	}
	return written, err
}
