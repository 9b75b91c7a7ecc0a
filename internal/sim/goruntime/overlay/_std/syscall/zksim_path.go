//go:build (linux || darwin) && (amd64 || arm64)

package syscall

import (
	"internal/stringslite"
	"internal/zksim/agent"
	"internal/zksim/record"
	"runtime"
	"unsafe"
)

// zksimRule says what a system call does with paths. The simulator then gives the real ones.
type zksimRule struct {
	verb   string // if it changes anything
	intent record.Intent
	path   int  // which argument that is
	at     bool // a directory's descriptor precedes each path
	flags  int  // which argument has any, if not zero

	second       int // path, if not zero
	secondIntent record.Intent
}

func zksimPathRule(name string) (rule zksimRule, ok bool) {
	const bare = record.NoFollow
	plain, at := stringslite.CutSuffix(name, "at")
	if name == "stat" || name == "lstat" {
		plain, at = name, false
	}
	switch plain {
	case "open":
		rule = zksimRule{intent: record.Open, flags: 1}
	case "stat", "statfs", "access", "faccess", "pathconf", "getxattr":
	case "lstat", "readlink", "lgetxattr":
		rule.intent = bare
	case "fstat":
		rule.flags = 2
	case "statx":
		rule.flags, at = 1, true
	case "inotify_add_watch":
		rule.path = 1
	case "chdir":
		rule.intent = record.Enter
	case "chmod", "fchmod", "chown", "chflags", "utimes", "setxattr":
		rule = zksimRule{verb: "changes", intent: record.Alter}
	case "fchmod2":
		rule = zksimRule{verb: "changes", intent: record.Alter, flags: 2}
	case "lchown":
		rule = zksimRule{verb: "changes", intent: record.Alter | bare}
	case "utimens":
		rule = zksimRule{verb: "changes", intent: record.Alter, flags: 2}
	case "fchown":
		rule = zksimRule{verb: "changes", intent: record.Alter, flags: 3}
	case "truncate":
		rule = zksimRule{verb: "truncates", intent: record.Alter}
	case "mkdir":
		rule = zksimRule{verb: "makes", intent: record.Make | bare}
	case "symlink":
		rule = zksimRule{verb: "makes", intent: record.Make | bare, path: 1}
	case "link":
		rule = zksimRule{verb: "links", intent: record.Alter | bare, second: 1, secondIntent: record.Make | bare}
	case "rename":
		rule = zksimRule{verb: "renames", intent: record.MoveAway | bare, second: 1, secondIntent: record.Replace | bare}
	case "rmdir":
		rule = zksimRule{verb: "removes", intent: record.RemoveDir | bare}
	case "unlink":
		rule = zksimRule{verb: "removes", intent: record.Unlink | bare}
		if at {
			rule.flags = 1
		}
	default:
		return rule, false
	}
	if at {
		rule = rule.withDirectories()
	}
	return rule, at || plain != "fstat" && plain != "fchmod" && plain != "fchown" // Those take a descriptor.
}

func (r zksimRule) withDirectories() zksimRule {
	r.at = true
	r.path++
	if r.flags != 0 {
		r.flags++
	}
	if r.second != 0 {
		r.second += 2
	}
	return r
}

// withFlags completes a rule.
func (r zksimRule) withFlags(flags int) zksimRule {
	switch {
	case r.intent == record.Open:
		return r.withOpenFlags(flags)
	case r.intent == record.Unlink|record.NoFollow && flags&zksimRemoveDir != 0:
		r.intent = record.RemoveDir | record.NoFollow
	case flags&zksimNoFollow != 0:
		r.intent |= record.NoFollow
	}
	return r
}

func (r zksimRule) withOpenFlags(flags int) zksimRule {
	switch {
	case flags&O_CREAT != 0 && flags&O_EXCL != 0:
		r.verb, r.intent = "creates", record.Make|record.NoFollow
	case flags&O_CREAT != 0:
		r.verb, r.intent = "opens or creates", record.Create
	case flags&(O_ACCMODE|O_TRUNC) != O_RDONLY:
		r.intent = record.Update
	}
	if flags&O_TRUNC != 0 && flags&O_EXCL == 0 {
		r.verb = "empties or creates"
	}
	if flags&O_NOFOLLOW != 0 {
		r.intent |= record.NoFollow
	}
	return r
}

func (c *zksimCall) serveOnPaths(rule zksimRule) {
	opens := rule.intent == record.Open
	if rule.flags != 0 {
		rule = rule.withFlags(c.descriptor(rule.flags))
	}
	if rule.verb == "links" && (rule.at && c.descriptor(4)&zksimLinkFollows != 0 || !rule.at && runtime.GOOS == "darwin") {
		rule.intent &^= record.NoFollow // Or the kernel would follow it to a real file.
	}
	name := c.text(rule.path)
	isDevice := stringslite.HasPrefix(name, "/dev/") && !stringslite.HasPrefix(name, "/dev/shm/")
	switch {
	case rule.second != 0:
		agent.AwaitStep(rule.verb + " " + name + " to " + c.text(rule.second))
	case rule.verb != "" && !isDevice:
		agent.AwaitStep(rule.verb + " " + name)
	}
	errno := c.resolve(0, rule.path, rule.at, rule.intent)
	if errno == 0 && rule.second != 0 {
		errno = c.resolve(1, rule.second, rule.at, rule.secondIntent)
	}
	if c.settle(errno); errno != 0 || rule.intent == record.Enter {
		return
	}
	c.makeAndStir()
	switch {
	case !opens || c.errno != 0:
	case c.text(rule.path) == record.Output:
		zksimOutputs[int(c.r1)] = true
	case c.descriptor(rule.flags)&O_ACCMODE != O_RDONLY && !isDevice:
		zksimWritten[int(c.r1)] = name
	}
}

// resolve replaces a path by the real one, which is absolute.
func (c *zksimCall) resolve(which, arg int, at bool, intent record.Intent) (errno int) {
	dir, name := "", c.text(arg)
	if at && c.descriptor(arg-1) != zksimWorkingDir && !stringslite.HasPrefix(name, "/") {
		dir = zksimPathOf(c.descriptor(arg - 1))
	}
	path, errno := agent.Resolve(intent, dir, name)
	c.paths[which] = zksimOnHeap(path)
	c.args[arg] = uintptr(unsafe.Pointer(c.paths[which]))
	return errno
}

//go:noinline
func zksimOnHeap(path string) *byte { return &append([]byte(path), 0)[0] }
