package account_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

var (
	firstSeed    = flag.Uint64("seed", 0, "the seed of the first history")
	historyCount = flag.Uint64("histories", 192, "how many histories to play against the rules in memory")
	serverCount  = flag.Uint64("product-histories", 4, "how many histories to play against the whole product")
	stepCount    = flag.Int("steps", 80, "how many steps a history has")
)

// play returns what went wrong, if anything did, and the story up to there.
func play(s setup, p product, steps []step) (problem failure, story string) {
	h := &history{setup: s, product: p, orders: map[string]order{}, watch: newWatch()}
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case failure:
			problem, story = caught, strings.Join(h.log, "\n")
		default:
			panic(caught)
		}
	}()
	h.play(steps)
	return "", ""
}

// shorten leaves out every step without which the history still fails.
func shorten(steps []step, fails func([]step) bool) []step {
	for before := 0; before != len(steps); {
		before = len(steps)
		for i := len(steps) - 1; i >= 0 && len(steps) > 1; i-- {
			if fewer := slices.Delete(slices.Clone(steps), i, i+1); fails(fewer) {
				steps = fewer
			}
		}
	}
	return steps
}

func zoneOf(t *testing.T, s setup) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(s.zone)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestTheRulesAgreeWithTheModel(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*historyCount; seed++ {
		s := setupOf(seed)
		zone := zoneOf(t, s)
		fails := func(steps []step) bool {
			problem, _ := play(s, newMemory(s, zone), steps)
			return problem != ""
		}
		if steps := stepsOf(seed, zone, *stepCount); fails(steps) {
			problem, story := play(s, newMemory(s, zone), shorten(steps, fails))
			t.Fatalf("with -seed %d %+v, %s\n%s", seed, s, problem, story)
		}
	}
}

// Each history has a database of its own, since a month is closed for all sources at once.
func TestTheProductAgreesWithTheModel(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*serverCount; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := setupOf(seed)
			s.totalsOnly = false // The provider is Stripe.
			s.fulfilWithin = 0   // Its deadlines would pass in the middle of a step.
			steps := stepsOf(seed, zoneOf(t, s), *stepCount)
			if problem, story := play(s, newServer(t, s, steps[0].at), steps); problem != "" {
				t.Fatalf("with -seed %d %+v, %s\n%s", seed, s, problem, story)
			}
		})
	}
}
