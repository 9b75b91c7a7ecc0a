package overlay

import (
	"errors"
	"fmt"
	"go/version"
	"maps"
	"slices"
	"strings"
)

// ErrUnsupportedGo means that nothing is wrong but the release of Go.
var ErrUnsupportedGo = errors.New("the overlay does not work with this Go")

// releaseOf falls back on the newest that is known.
func releaseOf(goVersion string) (r release, isKnown bool) {
	number, _, _ := strings.Cut(goVersion, " ")
	if r, ok := releases[version.Lang(number)]; ok {
		return r, true
	}
	return releases[slices.MaxFunc(knownReleases(), version.Compare)], false
}

func knownReleases() []string { return slices.SortedFunc(maps.Keys(releases), version.Compare) }

func unsupported(goVersion string, why error) error {
	return fmt.Errorf("%w: it is for %s, and this is %s; update zksim, or set GOTOOLCHAIN: %w",
		ErrUnsupportedGo, strings.Join(knownReleases(), " and "), goVersion, why)
}
