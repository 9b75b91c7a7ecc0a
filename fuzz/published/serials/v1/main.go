// Command v1 is the first release.
package main

import "github.com/zksim/zksim/fuzz/published/serials"

func main() {
	serials.Main(serials.Release{Numbers: func(n int64) (int64, int64) { return n * 4, n*4 + 4 }})
}
