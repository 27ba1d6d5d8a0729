package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"tallyhook/internal/dev/apptest"
)

func TestEveryCommandAndServeFlagIsDocumented(t *testing.T) {
	page := string(apptest.Must(os.ReadFile("../../docs/configuration.md"))(t))
	program := apptest.Must(kong.New(&commands{}, parserOptions()...))(t).Model
	for _, command := range program.Children {
		if !strings.Contains(page, "`"+command.Name) {
			t.Errorf("the command %s is not documented", command.Name)
		}
		if command.Name != "serve" {
			continue
		}
		for _, flag := range slices.Concat(program.Flags, command.Flags) {
			if flag.Name != "help" && !strings.Contains(page, "`--"+flag.Name+"`") {
				t.Errorf("--%s is not documented", flag.Name)
			}
		}
	}
}
