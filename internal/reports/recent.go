package reports

import (
	"context"

	"tallyhook/internal/platform/listing"
)

// Recent is the totals of the present day and month, as their reports would give them, without late changes set apart.
type Recent struct {
	Month            Month
	Today, ThisMonth Part
}

// Recent adds up the present day and month in the business time zone. It reads only the sums, so it suits a page that refreshes.
func (s *Service) Recent(ctx context.Context) (Recent, error) {
	now, zone := s.options.Now(), s.options.Zone
	month, err := monthPeriod(ctx, s.pool, MonthOf(now, zone), zone)
	if err != nil {
		return Recent{}, err
	}
	year, monthOfYear, day := now.In(zone).Date()
	today := listing.Range{From: listing.StartOfDay(year, monthOfYear, day, zone), To: listing.StartOfDay(year, monthOfYear, day+1, zone)}
	sums, err := readPartSums(ctx, s.pool, Period{}, []listing.Range{today, month.Range})
	if err != nil {
		return Recent{}, err
	}
	return Recent{Month: month.Month, Today: Part{today, total(sums[0], "")}, ThisMonth: Part{month.Range, total(sums[1], "")}}, nil
}
