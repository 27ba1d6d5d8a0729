package app

import "context"

func (a *App) wireSupport(context.Context) error { return nil }
