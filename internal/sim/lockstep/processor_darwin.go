package lockstep

// processor does nothing, since macOS lets no thread choose one.
type processor struct {
	isKept bool
	pid    int
}

func (*processor) bring() {}

func (*processor) await(call func()) { call() }
