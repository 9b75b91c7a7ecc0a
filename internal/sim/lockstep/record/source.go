package record

import _ "embed"

// Source is for the overlay.
//
//go:embed record.go
var Source string
