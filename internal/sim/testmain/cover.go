package testmain

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// exitAtOnce is in the environment of a copy that is run only for the coverage data that it leaves.
const exitAtOnce = "ZKSIM_EXIT_AT_ONCE"

// coveredPackages is what -coverpkg has selected, or nil without that flag. Go keeps
// no record of the flag. It lists the selected packages that it is also testing in
// metafiles.txt, and the others are those that this binary has counters for.
func coveredPackages() ([]string, error) {
	dir := testFlag("gocoverdir")
	if dir == "" {
		return nil, nil
	}
	listing, err := os.ReadFile(filepath.Join(dir, "metafiles.txt"))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var tested struct{ ImportPaths []string }
	if err := json.Unmarshal(listing, &tested); err != nil {
		return nil, err
	}
	meta, err := ownCoverageMeta()
	if err != nil {
		return nil, err
	}
	linked, err := packagesIn(meta)
	return slices.Compact(slices.Sorted(slices.Values(append(linked, tested.ImportPaths...)))), err
}

// ownCoverageMeta is nil if no package is instrumented. Tests write it only as they exit.
func ownCoverageMeta() ([]byte, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "zksim")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	child := exec.Command(self, os.Args[1:]...)
	child.Env = append(os.Environ(), exitAtOnce+"=1", "GOCOVERDIR="+dir)
	if out, err := child.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, out)
	}
	names, err := filepath.Glob(filepath.Join(dir, "covmeta.*"))
	if len(names) == 0 {
		return nil, err
	}
	return os.ReadFile(names[0])
}

// The start of a covmeta file, and of each package in it, as in Go's internal/coverage.
type (
	metaHeader struct {
		Magic    [4]byte
		Version  uint32
		_        uint64
		Packages uint64
		_        [32]byte
	}
	packageHeader struct {
		_         [8]byte
		Path      uint32 // an index in the table of strings
		_         [28]byte
		Functions uint32
	}
)

var errMetaFormat = errors.New("this Go's coverage data is of an unknown format")

func packagesIn(meta []byte) (paths []string, err error) {
	if meta == nil {
		return nil, nil
	}
	var header metaHeader
	r := bytes.NewReader(meta)
	err = binary.Read(r, binary.LittleEndian, &header)
	if err != nil || string(header.Magic[:]) != "\x00cvm" || header.Version != 1 {
		return nil, errMetaFormat
	}
	offsets := make([]uint64, header.Packages)
	if err := binary.Read(r, binary.LittleEndian, offsets); err != nil {
		return nil, err
	}
	for _, offset := range offsets {
		path, err := packagePath(bytes.NewBuffer(meta[offset:]))
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func packagePath(r *bytes.Buffer) (path string, err error) {
	var header packageHeader
	if err := binary.Read(r, binary.LittleEndian, &header); err != nil {
		return "", err
	}
	r.Next(4 * int(header.Functions)) // Their offsets.
	count, err := binary.ReadUvarint(r)
	if err != nil || count <= uint64(header.Path) {
		return "", errMetaFormat
	}
	for range header.Path + 1 {
		length, err := binary.ReadUvarint(r)
		if err != nil {
			return "", err
		}
		path = string(r.Next(int(length)))
	}
	return path, nil
}
