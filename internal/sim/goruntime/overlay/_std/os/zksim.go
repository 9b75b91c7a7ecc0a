package os

import zksim "internal/synctest"

// zksimPrints gives a simulation what its processes write to standard output and error.
func zksimPrints(f *File, text []byte) bool {
	host := zksim.OwnHost()
	if host == nil || f == nil || f.name != "/dev/stdout" && f.name != "/dev/stderr" {
		return false
	}
	zksim.Point()
	host.Print(string(text))
	return true
}
