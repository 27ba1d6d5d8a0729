package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/alecthomas/kong"

	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/release"
)

const releases = "../../internal/dev/release/testdata"

// commandPromises are the program's commands, arguments, flags and variables, with their types and defaults.
func commandPromises(command *kong.Node) []string {
	name := command.Name
	promises := []string{name + " is a command"}
	for _, argument := range command.Positional {
		promises = append(promises, fmt.Sprintf("%s argument %d is %s", name, argument.Position+1, argument.Name))
	}
	for _, flag := range command.Flags {
		promises = append(promises,
			fmt.Sprintf("%s --%s takes %s", name, flag.Name, flag.Target.Type()),
			fmt.Sprintf("%s --%s is by default %q, and required: %t", name, flag.Name, flag.Default, flag.Required))
		for _, variable := range flag.Envs {
			promises = append(promises, fmt.Sprintf("%s --%s is also %s", name, flag.Name, variable))
		}
		if flag.Enum != "" {
			for _, choice := range flag.EnumSlice() {
				promises = append(promises, fmt.Sprintf("%s --%s may be %s", name, flag.Name, choice))
			}
		}
	}
	for _, child := range command.Children {
		promises = append(promises, commandPromises(child)...)
	}
	return promises
}

func TestEveryReleasesFlagsAreKept(t *testing.T) {
	kept := commandPromises(apptest.Must(kong.New(&commands{}, parserOptions()...))(t).Model.Node)
	release.Next(t, releases).WritePromises(t, "flags.txt", kept)
	for _, earlier := range release.Recorded(t, releases) {
		for _, promise := range release.Missing(earlier.Promises(t, "flags.txt"), kept) {
			t.Errorf("%s promised: %s", earlier.Name(), promise)
		}
	}
}

func TestTheFlagTestFindsBreaks(t *testing.T) {
	var changed struct {
		Serve struct {
			Listen int `default:"8080"`
		} `cmd:""`
	}
	kept := commandPromises(apptest.Must(kong.New(&changed, parserOptions()...))(t).Model.Node)
	broken := release.Missing(release.Recorded(t, releases)[0].Promises(t, "flags.txt"), kept)
	for _, promise := range []string{"serve --listen takes string", "serve --database-url is also DATABASE_URL", "backup is a command"} {
		if !slices.Contains(broken, promise) {
			t.Errorf("%q is not among the broken promises", promise)
		}
	}
	if slices.Contains(broken, "serve --listen is also TALLYHOOK_LISTEN") {
		t.Error("a variable that was kept counts as broken")
	}
}
