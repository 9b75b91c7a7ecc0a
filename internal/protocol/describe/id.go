package describe

import "regexp"

// IDPattern matches a UUID, or 32 hex digits.
var IDPattern = regexp.MustCompile(`[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
