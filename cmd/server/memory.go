package main

import (
	"math"
	"runtime/debug"
	"sync/atomic"
	"time"
)

const (
	// thriftyBytes is what the Go runtime aims for during an overload, beside six times the largest body.
	thriftyBytes = 140 << 20
	thriftyFor   = 10 * time.Second
)

// thriftyUnderOverload returns a function that has garbage collected sooner for a while. The collector would otherwise let a
// flood double all that is held. The limit is not permanent, because it would slow an export that rightly needs more.
func thriftyUnderOverload(maxBody int64) func() {
	var isThrifty atomic.Bool
	return func() {
		if isThrifty.Swap(true) {
			return
		}
		usual := debug.SetMemoryLimit(-1)
		if usual == math.MaxInt64 { // Otherwise GOMEMLIMIT is set, and stands.
			debug.SetMemoryLimit(thriftyBytes + 6*maxBody)
		}
		time.AfterFunc(thriftyFor, func() {
			debug.SetMemoryLimit(usual)
			isThrifty.Store(false)
		})
	}
}
