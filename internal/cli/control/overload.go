package control

import (
	"net/http"

	"github.com/zksim/zksim/internal/server/server"
)

// overloadJSON is a zkmem.Overload.
type overloadJSON struct {
	Throttled  float64 `json:"throttled,omitempty"`
	CommitTime string  `json:"commitTime,omitempty"`
}

func describeOverload(o server.Overload) overloadJSON {
	answer := overloadJSON{Throttled: o.Throttled}
	if o.CommitTime > 0 {
		answer.CommitTime = o.CommitTime.String()
	}
	return answer
}

func (a actionAPI) setOverload(w http.ResponseWriter, r *http.Request) error {
	spec, err := readBody[overloadJSON](w, r)
	if err != nil {
		return err
	}
	overload := server.Overload{Throttled: spec.Throttled}
	if spec.CommitTime != "" {
		if overload.CommitTime, err = parseDuration("commitTime", spec.CommitTime); err != nil {
			return err
		}
	}
	if err := overload.Validate(); err != nil {
		return err
	}
	a.inner.SetOverload(overload)
	a.acted(w)
	return nil
}
