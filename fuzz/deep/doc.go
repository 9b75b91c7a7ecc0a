// Package deep measures the simulator's search on flawed programs that are shaped
// like real systems, each with a mended twin. docs/guided-search.md has the figures.
package deep
