package poll

import "internal/zksim/agent"

// In a program a wait for a file is idle time.

func zksimSemacquire(sema *uint32) {
	if !agent.IsProgram {
		runtime_Semacquire(sema)
		return
	}
	for *sema == 0 {
		agent.AwaitPipes()
	}
	*sema--
}

func zksimSemrelease(sema *uint32) {
	if !agent.IsProgram {
		runtime_Semrelease(sema)
		return
	}
	*sema++
	agent.StirPipes()
}
