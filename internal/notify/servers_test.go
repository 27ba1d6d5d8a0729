package notify_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/notify"
)

func TestTwoServersSendEachOnce(t *testing.T) {
	t.Parallel()
	first := apptest.Start(t)
	servers := []*apptest.Server{first, first.Another()}
	shops := []*apptest.Shop{first.OpenShop("a"), first.OpenShop("b")}
	for i := range 40 {
		enqueue(t, servers[i%2], credits(fmt.Sprint("p", i, "-"), 20)...)
	}
	first.SettleNotifications()
	for _, shop := range shops {
		expectEachOnce(t, shop, 800)
	}
}

func TestAShutdownFinishesWhatIsUnderWayAndTheNextServerSendsTheRest(t *testing.T) {
	t.Parallel()
	first := apptest.Start(t)
	shop := first.OpenShop("shop")
	shop.AnswerWith(func(http.ResponseWriter, *http.Request) { time.Sleep(100 * time.Millisecond) })
	enqueue(t, first, credits("p", 1500)...)
	shop.Await(40)
	first.Stop()
	if heard := len(shop.Heard()); heard == 1500 {
		t.Error("the shutdown waited for the whole backlog")
	}
	shop.AnswerWith(nil)
	first.Another().SettleNotifications()
	expectEachOnce(t, shop, 1500)
}

func TestAShutdownBreaksOffAHungRequestWithoutCountingIt(t *testing.T) {
	t.Parallel()
	first := apptest.Start(t)
	shop := first.OpenShop("shop")
	release := hold(t, shop)
	enqueue(t, first, credits("p", 1)...)
	shop.Await(1)
	first.Stop()
	release()
	second := first.Another()
	second.SettleNotifications()
	if got, heard := only(t, second), shop.Heard(); got.Status != notify.Delivered || got.Attempts != 1 || len(heard) != 2 || heard[0].ID != heard[1].ID {
		t.Errorf("after %d requests: %+v", len(heard), got.Notification)
	}
}

func TestTheLeaseOfADeadServerRunsOut(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop := server.OpenShop("shop")
	server.Exec(`UPDATE destinations SET turn = turn + 1, leased_until = now() + interval '1 hour'`)
	enqueue(t, server, credits("p", 3)...)
	server.Exec(`UPDATE destinations SET leased_until = now()`)
	server.SettleNotifications()
	expectEachOnce(t, shop, 3)
}

func TestAFailedWriteOfOutcomesRepeatsNothing(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop := server.OpenShop("shop")
	server.Exec(`CREATE SEQUENCE writes; ALTER TABLE notification_attempts ADD CHECK (nextval('writes') <> 1)`)
	enqueue(t, server, credits("p", 1)...)
	server.SettleNotifications()
	if writes := server.Scalar(`SELECT last_value FROM writes`); writes != 2 {
		t.Errorf("the outcome was written %d times", writes)
	}
	expectEachOnce(t, shop, 1)
}
