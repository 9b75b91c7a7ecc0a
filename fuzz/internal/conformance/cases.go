package conformance

import (
	"embed"

	"github.com/zksim/zksim/internal/testkit/script"
)

//go:embed cases/*.txt
var files embed.FS

// Cases returns the directed cases that any cluster can play: they need no
// fault and no waiting.
func Cases() ([]script.Case, error) { return script.Load(files, "cases/*.txt") }
