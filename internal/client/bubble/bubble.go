// Package bubble tells whether the caller is inside testing/synctest, where a
// wait on a socket would stop the clock for good. It also carries a simulation's hook.
package bubble

import "time"

// Inside relies on a bubble's clock having no monotonic reading.
func Inside() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // It is the representation that is compared.
}
