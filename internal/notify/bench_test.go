package notify_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/notify"
	"tallyhook/internal/tasks"
)

// BenchmarkBacklog sends a backlog to one destination on loopback, until every attempt is on
// disk. The CPU time is that of this process: the sender and the receiver, without PostgreSQL.
func BenchmarkBacklog(b *testing.B) {
	server := apptest.Start(b)
	var heard atomic.Int64
	finished := make(chan struct{})
	shop := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if heard.Add(1) == int64(b.N) {
			close(finished)
		}
	}))
	defer shop.Close()
	change := notify.Change{Name: "shop", Settings: notify.Settings{URL: shop.URL, Payments: true}, Paused: new(true)}
	apptest.Must(server.Notify.Save(b.Context(), audit.System, change))(b)
	for done := 0; done < b.N; done += 1000 {
		enqueue(b, server, credits(fmt.Sprint("p", done, "-"), min(1000, b.N-done))...)
	}
	b.ReportAllocs()
	b.ResetTimer()
	before := cpuTime(b)
	setPaused(b, server, "shop", false)
	<-finished
	server.SettleNotifications()
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "sent/s")
	b.ReportMetric(float64((cpuTime(b)-before).Microseconds())/float64(b.N), "cpu-µs/op")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkResendInOrder resends failed notifications to an app on loopback that answers at once.
func BenchmarkResendInOrder(b *testing.B) {
	server := apptest.Start(b)
	server.OpenShop("shop")
	setPaused(b, server, "shop", true)
	enqueue(b, server, credits("p", b.N)...)
	server.Exec(`UPDATE notifications SET status = 'failed', next_attempt_at = NULL`)
	setPaused(b, server, "shop", false)
	b.ResetTimer()
	task := apptest.Must(server.Notify.ResendInOrder(b.Context(), audit.System, notify.Missed{Destination: "shop"}))(b)
	expect.Eventually(b, "the task has finished", func() bool { return apptest.Must(tasks.Get(b.Context(), server.Pool, task.ID))(b).Finished() })
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "sent/s")
}
