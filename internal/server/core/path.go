package core

import (
	"fmt"
	"strings"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// The nodes of a fresh tree, which cannot be deleted.
const (
	rootPath   = "/"
	systemPath = "/zookeeper"
	quotaPath  = "/zookeeper/quota"
	configPath = "/zookeeper/config"
)

// IsBuiltIn reports whether every tree has path.
func IsBuiltIn(path string) bool {
	return path == rootPath || path == systemPath || path == quotaPath || path == configPath
}

// Split cuts path at its last slash. The root, and a path with no slash, have
// the parent "".
func Split(path string) (parent, name string) {
	i := strings.LastIndexByte(path, '/')
	if i == 0 && len(path) > 1 {
		return rootPath, path[1:]
	}
	return path[:max(i, 0)], path[i+1:]
}

// parentForWrite makes the only check that precedes the look-up of a parent.
func parentForWrite(path string) (parent string, ok bool) {
	i := strings.LastIndexByte(path, '/')
	if i < 0 || strings.IndexByte(path, 0) >= 0 {
		return "", false
	}
	return path[:max(i, 1)], true
}

// ValidPath reports whether a server would let a node have this path.
func ValidPath(path string) bool {
	if path == "" || path[0] != '/' {
		return false
	}
	if path == rootPath {
		return true
	}
	start := 1
	for i, r := range path {
		if proto.ForbiddenInPath(r) {
			return false
		}
		if r == '/' && i > 0 {
			if !ValidName(path[start:i]) {
				return false
			}
			start = i + 1
		}
	}
	return ValidName(path[start:])
}

// CheckPath is ValidPath with an error that gives the rule.
func CheckPath(path string) error {
	if !ValidPath(path) {
		return fmt.Errorf(`no node can have the path %q: a path starts with a slash and does not end with one, and has no empty name, ".", ".." or control character`, path)
	}
	return nil
}

// ValidName reports whether name, given valid characters, can be part of a path.
func ValidName(name string) bool { return name != "" && name != "." && name != ".." }

// withSuffix appends a sequence number as Java's %010d does.
func withSuffix(path string, sequence int32) string {
	digits := []byte("-0000000000")
	n := int64(sequence)
	if n < 0 {
		n = -n
	}
	for i := len(digits) - 1; n > 0; i, n = i-1, n/10 {
		digits[i] = byte('0' + n%10)
	}
	switch {
	case sequence >= 0:
		digits = digits[1:]
	case digits[1] == '0':
		digits = digits[1:]
		digits[0] = '-'
	}
	return path + string(digits)
}
