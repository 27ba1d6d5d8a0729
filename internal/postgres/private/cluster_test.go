package private

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnOrphanIsStoppedAndReplaced(t *testing.T) {
	t.Parallel()
	dataDir, logger := t.TempDir(), slog.New(slog.DiscardHandler)
	abandoned, err := openCluster(t.Context(), filepath.Join(dataDir, clusterFolder), logger)
	if err != nil {
		t.Fatal(err)
	}
	orphan, err := abandoned.launch(t.Context(), abandoned.dir, logger)
	if err != nil {
		t.Fatal(err)
	}
	database, err := Start(t.Context(), dataDir, logger)
	if err != nil {
		t.Fatal(err, orphan.stop(immediateShutdown))
	}
	if <-orphan.exited; orphan.err != nil {
		t.Errorf("the orphan did not stop cleanly: %v", orphan.err)
	}
	if err := database.Stop(); err != nil {
		t.Error(err)
	}
}

func TestSharedBuffersFollowMemory(t *testing.T) {
	for memory, want := range map[uint64]string{64 << 20: "32MB", 2 << 30: "512MB", 256 << 30: "8192MB"} {
		if !strings.Contains(settings(memory, 1<<40), "shared_buffers = "+want+"\n") {
			t.Errorf("%d bytes of memory should give %s", memory, want)
		}
	}
}

func TestTheLogLeavesRoomOnASmallDisk(t *testing.T) {
	for disk, want := range map[uint64]string{100 << 20: "32MB", 10 << 30: "2560MB", 1 << 40: "16384MB"} {
		if !strings.Contains(settings(1<<30, disk), "max_wal_size = "+want+"\n") {
			t.Errorf("a disk of %d bytes should give %s", disk, want)
		}
	}
}
