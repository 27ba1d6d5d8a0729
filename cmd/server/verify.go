package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/verify"
)

type verifyCommand struct {
	Storage storage `embed:""`
}

func (c *verifyCommand) Run(ctx context.Context, logger *slog.Logger) error {
	return c.Storage.withPool(ctx, logger, func(pool *pgxpool.Pool) error {
		report, err := verify.Run(ctx, pool)
		if err != nil {
			return err
		}
		report.Print(os.Stdout)
		if failed := report.Failed(); failed > 0 {
			return fmt.Errorf("%d of %d checks failed", failed, len(report.Results))
		}
		return nil
	})
}
