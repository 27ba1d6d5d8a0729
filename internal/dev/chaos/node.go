package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"tallyhook/internal/dev/testbed"
)

const (
	// patience bounds each wait for the product, generously: the machine may be busy.
	patience    = 3 * time.Minute
	callTimeout = 30 * time.Second
	retryEvery  = 250 * time.Millisecond
)

var errDown = errors.New("the server is down")

// node is one of the servers, across its restarts.
type node struct {
	name  string
	proxy *proxy
	// process is nil while the server is down, so that nothing is sent to a port that it has given up.
	process atomic.Pointer[testbed.Process]
	// life and link are held by the fault that has the process, or the proxy.
	life, link sync.Mutex
}

// start brings a server up. It keeps trying, as a service manager would, since a server cannot start without its database.
func (w *world) start(ctx context.Context, n *node) error {
	// The product's own waits would stretch the run over days.
	retries := "--notify-retries=500ms,1s" + strings.Repeat(",2s", 6)
	return persist(ctx, "start "+n.name, func() error {
		binary := w.binary
		if w.options.Upgrade && !w.upgrade.begun.Load() {
			binary = w.release
		}
		process, err := testbed.Serve(ctx, w.log, binary, n.proxy.url, retries)
		if err != nil {
			_, _ = fmt.Fprintf(w.log, "time=%s %s did not come up: %v\n", time.Now().Format(time.RFC3339Nano), n.name, err)
			return err
		}
		n.process.Store(process)
		return nil
	})
}

func (n *node) kill() {
	if process := n.process.Swap(nil); process != nil {
		process.Kill()
	}
}

// watch samples a server, and restarts it if it ends without having been killed.
func (w *world) watch(ctx context.Context, n *node) error {
	for pause(ctx, retryEvery) {
		process := n.process.Load()
		if process == nil {
			continue
		}
		select {
		case <-process.Exited():
			if ctx.Err() != nil || !n.process.CompareAndSwap(process, nil) {
				continue
			}
			w.record.brokeDown(fmt.Sprintf("%s ended by itself: %v", n.name, process.Stop()))
			n.life.Lock()
			err := w.revive(ctx, n)
			n.life.Unlock()
			if err != nil && ctx.Err() == nil {
				return err
			}
		default:
			w.sample(ctx, process)
		}
	}
	return nil
}

// sample ignores failures, since the process may be killed at any moment.
func (w *world) sample(ctx context.Context, process *testbed.Process) {
	asked := time.Now()
	if _, err := process.Call(ctx, http.MethodGet, "/healthz", ""); err == nil {
		w.record.healthy(time.Since(asked))
	}
	if resident, err := process.ResidentMB(ctx); err == nil {
		w.record.sampled(resident)
	}
}

// revive starts a server unless it is up. The caller holds its life.
func (w *world) revive(ctx context.Context, n *node) error {
	if n.process.Load() != nil {
		return nil
	}
	return w.start(ctx, n)
}

func (w *world) anyNode() *node { return w.nodes[rand.IntN(len(w.nodes))] }

// call makes an API request, and decodes the reply unless that is nil.
func (n *node) call(ctx context.Context, method, path, body string, reply any) error {
	process := n.process.Load()
	if process == nil {
		return errDown
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	text, err := process.Call(ctx, method, "/api/v1"+path, body)
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(text, reply)
}

// insist repeats an API request, at either server, until it succeeds.
func (w *world) insist(ctx context.Context, method, path, body string, reply any) error {
	return persist(ctx, method+" "+path, func() error { return w.anyNode().call(ctx, method, path, body, reply) })
}

// persist tries something until it works or patience runs out.
func persist(ctx context.Context, doing string, try func() error) error {
	deadline := time.Now().Add(patience)
	return testbed.WaitUntil(ctx, retryEvery, func() (bool, error) {
		err := try()
		if err != nil && time.Now().After(deadline) {
			return false, fmt.Errorf("%s: still failing after %s: %w", doing, patience, err)
		}
		return err == nil, nil
	})
}

// pause sleeps, and reports whether ctx is still live.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}
