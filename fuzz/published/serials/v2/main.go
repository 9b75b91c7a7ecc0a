// Command v2 has smaller blocks. By itself it is sound, even if it is flawed.
package main

import (
	"github.com/spf13/viper"

	"github.com/zksim/zksim/fuzz/published/serials"
)

func main() {
	serials.Main(serials.Release{Numbers: func(n int64) (int64, int64) {
		if viper.GetBool("leave_no_gaps") { // The flaw: these may be in a block that v1 has handed out.
			return n * 2, n*2 + 2
		}
		return n * 4, n*4 + 2
	}})
}
