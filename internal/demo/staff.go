package demo

import "time"

func (w *World) planStaffWork(start, end time.Time) {}
