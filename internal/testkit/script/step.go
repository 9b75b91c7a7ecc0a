package script

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"
)

// Op is a verb and its arguments.
type Op struct {
	Verb string
	Path string
	Data []byte   // nil if there is none
	ACL  []zk.ACL // open to all, unless acl= says otherwise
	// Options holds name=number, and 1 for a bare name. The version is -1 unless
	// given, and "ephemeral" and "sequential" are also added to "flags".
	Options map[string]int64
	Parts   []Op
}

var options = []string{
	"await", "ephemeral", "flags", "maxbuffer", "maxcnxns", "maxconnections", "maxtimeout", "member", "members", "mintimeout", "ms", "mute", "nottl", "op", "padto",
	"readonly", "required", "sasl", "seen", "sequential", "since", "skipacl", "tick", "timeout", "ttl", "version", "watch", "wrongpassword", "xid",
}

// Has reports whether an option is given and not zero.
func (op Op) Has(option string) bool { return op.Options[option] != 0 }

// Int32 is the value of an option.
func (op Op) Int32(option string) int32 { return int32(op.Options[option]) }

var token = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|;|[^\s;]+`)

// ParseStep reads one line.
func ParseStep(line string) (Step, error) {
	actor, rest, _ := strings.Cut(line, " ")
	var ops []Op
	for tokens := append(token.FindAllString(rest, -1), ";"); len(tokens) > 0; {
		end := slices.Index(tokens, ";")
		if end == 0 {
			return Step{}, fmt.Errorf("a verb is missing in %q", line)
		}
		op, err := parseOp(tokens[0], tokens[1:end])
		if err != nil {
			return Step{}, err
		}
		ops, tokens = append(ops, op), tokens[end+1:]
	}
	ops[0].Parts = ops[1:]
	return Step{Op: ops[0], Actor: actor, Text: line}, nil
}

func parseOp(verb string, args []string) (op Op, err error) {
	op = Op{Verb: verb, ACL: zk.WorldACL(zk.PermAll), Options: map[string]int64{"version": -1}}
	for i, arg := range args {
		switch name, value, hasValue := strings.Cut(arg, "="); {
		case arg[0] == '"' && i == 0:
			op.Path, err = strconv.Unquote(arg)
		case arg[0] == '"':
			value, err = strconv.Unquote(arg)
			op.Data = []byte(value)
		case arg[0] == '/':
			op.Path = arg
		case name == "acl":
			op.ACL, err = parseACL(value)
		case !slices.Contains(options, name):
			return op, fmt.Errorf("there is no option %q", name)
		case hasValue:
			op.Options[name], err = strconv.ParseInt(value, 0, 64)
		default:
			op.Options[name] = 1
		}
		if err != nil {
			return op, fmt.Errorf("%s: %w", arg, err)
		}
	}
	op.Options["flags"] += op.Options["ephemeral"]*zk.FlagEphemeral + op.Options["sequential"]*zk.FlagSequence
	return op, nil
}

// permLetters are in the order of their bits.
const permLetters = "rwcda"

// userACL is the entry that the credential "name:secret" matches.
func userACL(perms int32, name string) zk.ACL { return zk.DigestACL(perms, name, "secret")[0] }

// parseACL reads scheme:id:perms entries. The perms are letters or a number,
// and the scheme "user" is short for a userACL.
func parseACL(text string) ([]zk.ACL, error) {
	acl := []zk.ACL{}
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		first, last := strings.Index(entry, ":"), strings.LastIndex(entry, ":")
		if first == last {
			return nil, fmt.Errorf("%q is not scheme:id:perms", entry)
		}
		perms, err := parsePerms(entry[last+1:])
		if err != nil {
			return nil, err
		}
		parsed := zk.ACL{Perms: perms, Scheme: entry[:first], ID: entry[first+1 : last]}
		if parsed.Scheme == "user" {
			parsed = userACL(perms, parsed.ID)
		}
		acl = append(acl, parsed)
	}
	return acl, nil
}

func parsePerms(text string) (perms int32, err error) {
	for _, letter := range text {
		bit := strings.IndexRune(permLetters, letter)
		if bit < 0 {
			number, err := strconv.ParseInt(text, 10, 32)
			return int32(number), err
		}
		perms |= 1 << bit
	}
	return perms, nil
}

func formatPerms(perms int32) string {
	if perms <= 0 || perms > zk.PermAll {
		return strconv.Itoa(int(perms))
	}
	var letters []byte
	for bit := range permLetters {
		if perms&(1<<bit) != 0 {
			letters = append(letters, permLetters[bit])
		}
	}
	return string(letters)
}
