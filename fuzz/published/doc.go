// Package published simulates other people's libraries as they are published,
// with no dialer and no edit, two services that have no seam for tests, and a daemon. It is
// a module of its own so that zksim's users inherit none of its dependencies.
//
// To see a finding's report, to measure speed, and to watch memory:
//
//	go test -v -run TestFindings/kvtools-put
//	go test -run '^$' -bench .
//	ZKSIM_RUNS=100000 go test -v -timeout 1h -run TestMemoryIsFlat
package published
