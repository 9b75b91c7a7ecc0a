package sched

// Feature is one way in which a search makes runs real, besides its faults. Package sim describes them. They add up as a set.
type Feature uint8

// The features.
const (
	Switches Feature = 1 << iota
	SplitReads
	Skew
	Stalls
	LongOutages
	Latency
	AllFeatures = Latency<<1 - 1
)

// Has reports whether a set has any of others.
func (f Feature) Has(others Feature) bool { return f&others != 0 }

// Names are those of the features in a set.
func (f Feature) Names() (names []string) {
	for i, name := range []string{"switches", "split reads", "skew", "stalls", "long outages", "latency"} {
		if f.Has(1 << i) {
			names = append(names, name)
		}
	}
	return names
}
