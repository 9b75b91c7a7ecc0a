package overlay

import "slices"

// programs lets a main package be a simulated process, as the simulator's child.
var programs = slices.Concat(
	processIDs("linux_amd64"), processIDs("linux_arm64"), processIDs("darwin_amd64"), processIDs("darwin_arm64"),
	[]edit{
		// What a program would learn of the machine must not matter, and in a virtual one it is slow to ask.
		replace("runtime/proc.go", 1, "\tcpu.Initialize(env)", "\tzksimFindParent(); if !zksimIsProgram { cpu.Initialize(env) }"),
		prologue("runtime/cgroup_linux.go", "defaultGOMAXPROCSInit", "if zksimIsProgram { return }"),
		// To fault its heap in page by page would take much of a short life.
		after("runtime/mheap.go", `sysMap(unsafe.Pointer(v), nBase-v, &gcController.heapReleased, "heap")`, "if zksimIsProgram { sysHugePage(unsafe.Pointer(v), nBase-v) }"),
		prologue("runtime/proc.go", "main", "if zksimIsProgram { zksimPrepareProgram() }"),
		before("runtime/proc.go", "exitHooksRun := false", "zksimEndProgram(0)"),
		prologue("runtime/runtime.go", "syscall_Exit", "zksimEndProgram(code)"),
		prologue("runtime/runtime.go", "writeErrData", "if zksimRuntimeSays(data, n) { return }"),
		// It has one thread, and seems to have four processors on any machine.
		replace("runtime/proc.go", 1, "haveSysmon {\n\t\tsystemstack(func() {\n\t\t\tnewm(sysmon", "haveSysmon && !zksimIsProgram {\n\t\tsystemstack(func() {\n\t\t\tnewm(sysmon"),
		before("runtime/proc.go", "if procresize(procs) != nil {", "if zksimIsProgram { procs, sched.customGOMAXPROCS = 1, true }"),
		prologue("runtime/proc.go", "LockOSThread", "if zksimIsProgram { return }"),
		prologue("runtime/proc.go", "lockOSThread", "if zksimIsProgram { return }"),
		prologue("runtime/proc.go", "unlockOSThread", "if zksimIsProgram { return }"),
		prologue("runtime/debug.go", "GOMAXPROCS", "if zksimIsProgram { return 4 }"),
		prologue("runtime/debug.go", "SetDefaultGOMAXPROCS", "if zksimIsProgram { return }"),
		prologue("runtime/debug.go", "NumCPU", "if zksimIsProgram { return 4 }"),
		// Its addresses must be the same in the next run, for maps whose keys are pointers.
		replace("runtime/malloc.go", 1, "randomizeHeapBase = goexperiment.", "randomizeHeapBase = false && goexperiment."),

		// Its reader would wait for real time to pass.
		inProgram("runtime/pprof/pprof.go", "StartCPUProfile", "return nil"),
		inProgram("os/executable.go", "Executable", `return agent.Home + "/" + Args[0], nil`),
		inProgram("net/ipsock_posix.go", "(p *ipStackCapabilities) probe", "p.ipv4Enabled, p.ipv6Enabled, p.ipv4MappedIPv6Enabled = true, true, true; return"),

		inProgram("os/signal/signal_unix.go", "enableSignal", "agent.Dispositions[sig] = agent.Caught; return"),
		inProgram("os/signal/signal_unix.go", "disableSignal", "agent.Dispositions[sig] = agent.Default; return"),
		inProgram("os/signal/signal_unix.go", "ignoreSignal", "agent.Dispositions[sig] = agent.Ignored; return"),
		inProgram("os/signal/signal_unix.go", "signalIgnored", "return agent.Dispositions[sig] == agent.Ignored"),
		inProgram("os/signal/signal_unix.go", "loop", "for { process(syscall.Signal(agent.NextSignal())) }"),
		prologue("runtime/sigqueue.go", "signalWaitUntilIdle", "if zksimIsProgram { return }"),

		inProgram("internal/poll/fd_poll_runtime.go", "(pd *pollDesc) wait", "agent.AwaitPipes(); return pd.prepare(mode, isFile)"),
		inProgram("internal/poll/fd_poll_runtime.go", "(pd *pollDesc) evict", "defer agent.StirPipes()"),
		replace("internal/poll/fd_mutex.go", 3, "\truntime_Semrelease(", "\tzksimSemrelease("),
		replace("internal/poll/fd_mutex.go", 1, "\truntime_Semacquire(", "\tzksimSemacquire("),
		replace("internal/poll/fd_unix.go", 2, "\truntime_Sem", "\tzksimSem"),

		// The simulator keeps its processor while a program has a short turn. To hand it on would cost more than the turn.
		replace("runtime/proc.go", 1, "sched.nmspinning.Load()+sched.npidle.Load() > 0 && pd.syscallwhen", "(zksimHasPrograms || sched.nmspinning.Load()+sched.npidle.Load() > 0) && pd.syscallwhen"),
		// A line that it cannot read keeps go test from caching a result, since it knows nothing of a program's source.
		before("testing/internal/testdeps/deps.go", "err := log.w.Flush()", `if zksim.HasPrograms() { log.w.WriteString("programs\n") }`),
	},
)

// systemCalls keeps a program away from the real machine.
var systemCalls = []edit{
	inProgram("syscall/exec_unix.go", "forkExec", "return 0, zksimRefuseToStart(argv0)"),
	inProgram("syscall/exec_unix.go", "Exec", "return zksimRefuseToStart(argv0)"),
	inProgram("syscall/syscall_linux.go", "Syscall", "return zksimSyscall(trap, a1, a2, a3, 0, 0, 0)"),
	inProgram("syscall/syscall_linux.go", "Syscall6", "return zksimSyscall(trap, a1, a2, a3, a4, a5, a6)"),
	inProgram("syscall/syscall_linux.go", "RawSyscall6", "return zksimSyscall(trap, a1, a2, a3, a4, a5, a6)"),
	inProgram("syscall/syscall_linux.go", "AllThreadsSyscall", "return zksimSyscall(trap, a1, a2, a3, 0, 0, 0)"),
	inProgram("syscall/syscall_linux.go", "AllThreadsSyscall6", "return zksimSyscall(trap, a1, a2, a3, a4, a5, a6)"),
	replace("syscall/syscall_darwin.go", 6, "= syscalln(fn,", "= zksimSyscall(false, fn,"),
	replace("syscall/syscall_darwin.go", 3, "= rawsyscalln(fn,", "= zksimSyscall(true, fn,"),
}

func inProgram(file, function, statements string) edit {
	return prologue(file, function, "if agent.IsProgram { "+statements+" }")
}

func processIDs(platform string) []edit {
	file := "syscall/zsyscall_" + platform + ".go"
	return []edit{inProgram(file, "Getpid", "return agent.PID()"), inProgram(file, "Getppid", "return 1")}
}
