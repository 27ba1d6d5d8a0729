package notify_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
)

// credits returns a message about each of count payments.
func credits(prefix string, count int) []notify.Message {
	messages := make([]notify.Message, count)
	for i := range messages {
		id := fmt.Sprint(prefix, i)
		messages[i] = notify.Message{
			Type: rules.PaymentCredited, Source: "main", PaymentID: id, OrderID: "order-" + id,
			Data: rules.View{Source: "main", PaymentID: id, OrderID: "order-" + id, Amount: payment.MustAmount("25.00"), Currency: "USD"},
		}
	}
	return messages
}

func enqueue(t testing.TB, server *apptest.Server, messages ...notify.Message) {
	t.Helper()
	check(t, pgx.BeginFunc(t.Context(), server.Pool, func(tx pgx.Tx) error {
		_, err := server.Notify.Enqueue(t.Context(), tx, messages)
		return err
	}))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func setPaused(t testing.TB, server *apptest.Server, name string, paused bool) {
	t.Helper()
	check(t, server.Notify.SetPaused(t.Context(), audit.System, name, paused))
}

// hold keeps the shop from answering until release is called.
func hold(t *testing.T, shop *apptest.Shop) (release func()) {
	gate := make(chan struct{})
	shop.AnswerWith(func(http.ResponseWriter, *http.Request) { <-gate })
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	return release
}

func expectEachOnce(t *testing.T, shop *apptest.Shop, count int) {
	t.Helper()
	heard, ids := shop.Heard(), map[string]bool{}
	for _, request := range heard {
		ids[request.ID] = true
	}
	if len(heard) != count || len(ids) != count {
		t.Errorf("%s heard %d requests with %d ids, want %d of each", shop.Name, len(heard), len(ids), count)
	}
}

func only(t *testing.T, server *apptest.Server) notify.Detail {
	t.Helper()
	all := server.Notifications(notify.Filter{})
	if len(all) != 1 {
		t.Fatalf("there are %d notifications, want 1", len(all))
	}
	return apptest.Must(notify.GetDetail(t.Context(), server.Pool, all[0].ID))(t)
}
