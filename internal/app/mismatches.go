package app

import "context"

func (a *App) wireMismatches(context.Context) error { return nil }
