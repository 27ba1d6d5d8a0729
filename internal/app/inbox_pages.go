package app

import "context"

func (a *App) wireInboxPages(context.Context) error { return nil }
