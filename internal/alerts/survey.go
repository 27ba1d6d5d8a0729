package alerts

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/disk"
	"tallyhook/internal/platform/plural"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/sources"
)

const (
	// maxCounted bounds every count, so that a survey costs the same during a flood.
	maxCounted    = 10_000
	maxCauseBytes = 500
)

// finding is a condition that holds now.
type finding struct {
	Subject
	Description
	// newest is set where a row that joins an open alert deserves another message.
	newest time.Time
}

// survey is one look at every condition.
type survey struct {
	Options
	db       pgx.Tx
	now      time.Time
	sources  *sources.Set
	open     map[Subject]Alert
	findings []finding

	// What the conditions read, which also explains why an alert has ended.
	latest             map[string]deliveries.Arrivals
	failing            int64
	destinationsByName map[string]notify.Destination
	finishedRuns       map[string]reconcile.Run
	space              disk.Space
}

func (s *Service) survey(ctx context.Context, tx pgx.Tx) (*survey, error) {
	set, err := s.sources.CurrentIn(ctx, tx)
	if err != nil {
		return nil, err
	}
	open, err := ListOpen(ctx, tx)
	if err != nil {
		return nil, err
	}
	v := &survey{Options: s.options, db: tx, now: s.options.Now(), sources: set, open: map[Subject]Alert{}}
	for _, alert := range open {
		v.open[alert.Subject] = alert
	}
	for _, look := range []func(context.Context) error{v.mismatches, v.disputes, v.runs, v.destinations, v.intake, v.backlog, v.disk, v.tokens} {
		if err := look(ctx); err != nil {
			return nil, err
		}
	}
	return v, nil
}

func (v *survey) report(found finding) {
	found.Cause = strings.ToValidUTF8(found.Cause[:min(len(found.Cause), maxCauseBytes)], "")
	v.findings = append(v.findings, found)
}

// keepOpen holds an alert open, with a new detail, while nothing shows that its trouble is over. It opens none.
func (v *survey) keepOpen(subject Subject, detail string) {
	if alert, open := v.open[subject]; open {
		alert.Detail = detail
		v.report(finding{Subject: subject, Description: alert.Description})
	}
}

func (v *survey) isOpen(subject Subject) bool {
	_, open := v.open[subject]
	return open
}

func (v *survey) clock(moment time.Time) string { return clock(moment, v.Zone) }

func clock(moment time.Time, zone *time.Location) string {
	return moment.In(zone).Format("2006-01-02 15:04 MST")
}

// link joins a path with pairs of parameter and value.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	return path + "?" + query.Encode()
}

func counted(count int64, one, many string) string {
	if count >= maxCounted {
		return "At least " + plural.Count(count, one, many)
	}
	return plural.Count(count, one, many)
}
