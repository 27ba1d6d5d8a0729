package chaos

import (
	"context"
	"fmt"
	"sync/atomic"
)

// A trial that starts on the release replaces one server after a tenth of its sales and the other after two tenths.
// What the release does not support begins after three.
const firstServerTenths, secondServerTenths, releaseTenths = 1, 2, 3

// upgrade is the progress of a trial from the release to this checkout.
type upgrade struct {
	// begun is set once a server that starts is the new one. The release refuses to start on a migrated database.
	begun atomic.Bool
	// replaced has a channel for each server, which is closed once it runs the new build.
	replaced [2]chan struct{}
}

// releaseSales is how many of the sales may meet the release.
func (o Options) releaseSales() int {
	if !o.Upgrade {
		return 0
	}
	return o.Payments * releaseTenths / 10
}

// releaseFaults is how many of the faults come among those sales, rounded up.
func (o Options) releaseFaults() int {
	return (o.Faults*o.releaseSales() + o.Payments - 1) / o.Payments
}

// advanceUpgrade is called before each sale, and holds that up only if it needs the new build.
func (w *world) advanceUpgrade(ctx context.Context, saleIndex int, background func(func() error)) {
	if !w.options.Upgrade {
		return
	}
	for i, tenths := range []int{firstServerTenths, secondServerTenths} {
		if saleIndex == w.options.Payments*tenths/10 {
			background(func() error { return w.replace(ctx, i) })
		}
	}
	if saleIndex == w.options.releaseSales() {
		w.awaitReplaced(ctx, len(w.nodes)-1)
	}
}

func (w *world) awaitReplaced(ctx context.Context, server int) {
	select {
	case <-w.upgrade.replaced[server]:
	case <-ctx.Done():
	}
}

// replace stops a server cleanly and starts the new build in its place, once the server before it is back.
func (w *world) replace(ctx context.Context, server int) error {
	if server > 0 {
		w.awaitReplaced(ctx, server-1)
	}
	n := w.nodes[server]
	n.life.Lock()
	defer n.life.Unlock()
	w.printf("upgrading %s", n.name)
	w.upgrade.begun.Store(true)
	if process := n.process.Swap(nil); process != nil {
		// Its exit status is not judged: a fault may have taken its database while it drains.
		_ = process.Stop()
	}
	if err := w.start(ctx, n); err != nil {
		return fmt.Errorf("upgrade: %w", err)
	}
	w.record.count("servers upgraded from the release")
	w.printf("upgraded %s", n.name)
	defer close(w.upgrade.replaced[server])
	for _, g := range w.gateways {
		if g.afterRelease && server == len(w.nodes)-1 {
			if err := w.connect(ctx, g); err != nil {
				return err
			}
		}
	}
	return nil
}
