// Package zksim is for the zksim command only. Start with the packages [sim], [zkmem] and [recipes].
package zksim

import "embed"

// Source lets an installed command build itself again with the overlay, as "zksim simulate" must.
//
//go:embed go.mod go.sum source.go cmd all:internal fuzz/*.go fuzz/internal recipes sim zkmem
var Source embed.FS
