package export

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

func BenchmarkWriteCSV(b *testing.B) { benchmarkWrite(b, CSV, 1_000_000) }

// BenchmarkWriteXLSX writes one row more than a sheet holds under its header.
func BenchmarkWriteXLSX(b *testing.B) { benchmarkWrite(b, XLSX, 1_048_576) }

func BenchmarkWritePDF(b *testing.B) { benchmarkWrite(b, PDF, MaxPDFRows) }

func benchmarkWrite(b *testing.B, format Format, rows int) {
	folder := b.TempDir()
	b.Setenv("TMPDIR", folder)
	for b.Loop() {
		if _, err := Write(b.Context(), io.Discard, deliveries(b, rows), Options{Format: format}); err != nil {
			b.Fatal(err)
		}
	}
	wantEmptyFolder(b, folder)
	reportPeakMemory(b)
}

// reportPeakMemory reports the most that the whole process has held, so run one benchmark at a time.
func reportPeakMemory(b *testing.B) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		b.Fatal(err)
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	if _, err := fmt.Sscan(peak, &kibibytes); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(kibibytes*1024/1e6, "peak-MB")
}
