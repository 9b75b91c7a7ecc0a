// Package deep measures the simulator's search on flawed programs that are shaped
// like real systems, each with a mended twin. docs/runs-to-find.md has the figures.
package deep
