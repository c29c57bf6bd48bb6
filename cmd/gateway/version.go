package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"sluice/queue"
)

// build is set by `make dist`. Other builds go by what Go has recorded of the checkout.
var build string

func version() string {
	recorded := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = cmp.Or(info.Main.Version, recorded)
	}
	return fmt.Sprintf("sluice %s, store format %s, %s %s/%s",
		cmp.Or(build, recorded), queue.Format, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
