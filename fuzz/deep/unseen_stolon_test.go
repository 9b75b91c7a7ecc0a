package deep

import (
	"errors"
	"slices"
	"strconv"

	"github.com/zksim/zksim/sim"
)

// After the report in Stolon issue 917. When the master changes, the standbys
// clear their disks and copy the new one's. If that fails too, the sentinel
// elects a standby by a report from before it cleared its disk. The twin
// elects only one that has reported under the present master.
func stolonResync(e *env) {
	type keeper struct {
		p          *sim.Process
		generation int32 // the latest version of /master that it has acted on
		hasData    bool
	}
	names := []string{"keeper0", "keeper1", "keeper2"}
	e.mkdir("/keepers", "/reports")
	e.seed("/master", names[0])
	e.bystanders(3, 10, 3*sec) // the proxies
	keepers := map[string]*keeper{}
	for _, name := range names {
		k := &keeper{hasData: true}
		keepers[name] = k
		e.seed("/reports/"+name, "0")
		e.Service(name, func(p *sim.Process) error {
			k.p = p
			p.Go("info", func() error { return stayRegistered(p, "/keepers/"+name) })
			for c := p.Client(); ; {
				catchUp(c)
				master, spec, changed, err := getW(c, "/master")
				if err != nil {
					return err
				}
				if master == name && !k.hasData {
					return errors.New("the new master has an empty database")
				}
				if master != name && spec.Version > k.generation {
					k.hasData = false
				}
				k.generation = spec.Version
				for source := keepers[master]; !k.hasData && !hasFired(changed); {
					copying := source.p
					p.Sleep(8 * sec)
					k.hasData = copying != nil && alive(copying) && source.hasData
				}
				if k.hasData {
					_ = set(c, "/reports/"+name, strconv.Itoa(int(k.generation)), -1)
				}
				await(p, changed)
			}
		})
	}
	e.Service("sentinel", func(p *sim.Process) error {
		for c, suspect := p.Client(), ""; ; {
			master, spec, err := get(c, "/master")
			if err != nil {
				return err
			}
			live, changed, _ := listW(c, "/keepers")
			if slices.Contains(live, master) {
				suspect = ""
				await(p, changed)
				continue
			}
			if suspect == master {
				best, latest := "", -1
				for _, name := range live {
					report, _, _ := get(c, "/reports/"+name)
					if generation, _ := strconv.Atoi(report); generation > latest {
						best, latest = name, generation
					}
				}
				if best != "" && (e.flawed || latest == int(spec.Version)) {
					_ = set(c, "/master", best, spec.Version)
				}
			}
			suspect = master
			p.Sleep(4 * sec) // the time that a master has to come back
		}
	})
}
