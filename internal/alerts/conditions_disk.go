package alerts

import (
	"cmp"
	"context"
	"fmt"

	"tallyhook/internal/platform/disk"
)

// maxDefaultFree is more than the private database's log can take in one burst.
const maxDefaultFree = 20 << 30

// disk warns before the private database's disk is full.
func (v *survey) disk(ctx context.Context) error {
	if v.DatabaseDir == "" {
		return nil
	}
	subject := Subject{Kind: DiskLow}
	space, err := disk.Measure(v.DatabaseDir)
	if err != nil {
		return err
	}
	v.space = space
	least := cmp.Or(v.LeastFree, min(space.Size/5, maxDefaultFree))
	if v.isOpen(subject) {
		least += least / 10 // The log grows and shrinks, which would open and end the alert over and over.
	} else if space.Free < least {
		v.Logger.WarnContext(ctx, "the private database's disk is nearly full", "free", disk.Words(space.Free))
	}
	if space.Free < least {
		v.report(finding{Subject: subject, Description: Description{
			Title: "The database's disk is nearly full",
			Detail: fmt.Sprintf("At the last check it had %s free, of %s. Once it is full, no webhook can be stored. Free some space or enlarge the disk.",
				disk.Words(space.Free), disk.Words(space.Size)),
			Link: alertsPath,
		}})
	}
	return nil
}

func freeSpace(space disk.Space) string {
	return fmt.Sprintf("The disk has %s free, of %s.", disk.Words(space.Free), disk.Words(space.Size))
}

func (v *survey) diskEnding() Ending {
	if v.DatabaseDir == "" {
		return closed("The database is no longer the private one, so its disk is not checked.")
	}
	return fixed("%s", freeSpace(v.space))
}
