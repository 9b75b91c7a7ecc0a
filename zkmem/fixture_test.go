package zkmem_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// firstFixture has every field of version 1. Users have such files: never edit it.
const firstFixture = "testdata/fixture-v1.json"

var superDigest = zkmem.SuperDigest(zk.DigestACL(0, "root", "secret")[0].ID)

func superClient(t testing.TB, srv *zkmem.Server) zkclient.Client {
	c := srv.Connect()
	noError(t, c.AddAuth("digest", []byte("root:secret")))
	return c
}

// everything is all that a client can read at and below a node.
func everything(t testing.TB, c zkclient.Conn, node string) string {
	data, stat, err := c.Get(node)
	noError(t, err)
	acl, _, err := c.GetACL(node)
	noError(t, err)
	parts := []string{fmt.Sprintf("%s %#v %v %+v\n", node, data, acl, *stat)}
	children, _, err := c.Children(node)
	noError(t, err)
	for _, child := range slices.Sorted(slices.Values(children)) {
		parts = append(parts, everything(t, c, path.Join(node, child)))
	}
	return strings.Join(parts, "")
}

func fixtureText(t testing.TB, snapshot *zkmem.Snapshot) string {
	var text strings.Builder
	noError(t, snapshot.WriteFixture(&text))
	return text.String()
}

func readFixture(t testing.TB, text string) *zkmem.Snapshot {
	t.Helper()
	snapshot, err := zkmem.ReadFixture(strings.NewReader(text))
	noError(t, err)
	return snapshot
}

func TestFirstFixtureLoadsWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		snapshot, err := zkmem.LoadFixture(firstFixture)
		noError(t, err)
		srv := zkmem.Start(t, zkmem.From(snapshot), superDigest)
		c := superClient(t, srv)
		for node, want := range map[string][]byte{
			"/": []byte("root"), "/app": {}, "/app/config": []byte("größe = \"5\" <&> 🙂\n"), "/app/null": nil, "/app/empty": {},
			"/app/binary": {0, 1, 255}, "/jobs/job-0000000041": []byte("oldest"), "/queue": []byte("q"), "/zookeeper/quota/app": {},
		} {
			data, _, err := c.Get(node)
			noError(t, err)
			wantEqual(t, node, data, want)
		}
		acl, _, err := c.GetACL("/app/private")
		noError(t, err)
		wantEqual(t, "the ACL", acl, []zk.ACL{
			{Perms: zk.PermAll, Scheme: "digest", ID: "ann:kFEdjk7tKJWTGPSsBw0jbFBhHSk="}, {Perms: zk.PermRead, Scheme: "ip", ID: "10.0.0.0/8"},
			{Scheme: "world", ID: "anyone"}, {Perms: 65, Scheme: "world", ID: "anyone"},
		})
		_, stat, err := c.Get("/queue")
		noError(t, err)
		wantEqual(t, "the Stat", *stat, zk.Stat{
			Czxid: 100, Mzxid: 200, Pzxid: 300, Ctime: 1700000000000, Mtime: 1700000001000, Version: 7, Cversion: 84, Aversion: 3, DataLength: 1,
		})
		wantEqual(t, "the next zxid", setData(t, c, "/", "").Mzxid, 502) // The session took one.
		for _, want := range []string{"/queue/n-0000000042", "/jobs/n-0000000042", "/app/n-0000000005", "/box/n-0000000000"} {
			wantEqual(t, "a sequential node", makeNode(t, c, want[:len(want)-10], "", zk.FlagEphemeralSequential), want)
		}

		start := time.Now()
		c.Close()
		noError(t, srv.WaitForNoNode(t.Context(), "/box"))
		noError(t, srv.WaitForNoNode(t.Context(), "/cache"))
		wantEqual(t, "the TTL node's life", time.Since(start), 90*time.Minute+defaultTick)
	})
}

func TestFixtureFromAWindowsEditor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clean, err := os.ReadFile(firstFixture)
		noError(t, err)
		want := fixtureText(t, readFixture(t, string(clean)))
		for _, saver := range []encoding.Encoding{
			unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		} {
			text, err := saver.NewEncoder().String(strings.ReplaceAll(string(clean), "\n", "\r\n"))
			noError(t, err)
			wantEqual(t, fmt.Sprint(saver), fixtureText(t, readFixture(t, text)), want)
		}
	})
}

// badNodes stand on the third line of a fixture.
var badNodes = map[string]string{
	`"/a": {"dta": "x"}`:                       `"/a": "dta": unknown field`,
	`"/a": {"Data": "x"}`:                      `"Data": unknown field`,
	`"/ok": "again"`:                           `"/ok" appears twice`,
	`"/a": {"data": "x", "data": "y"}`:         `"data" appears twice`,
	`"/a": {"data": null, "base64": ""}`:       `not both`,
	`"/a": {"container": true, "ttl": "1s"}`:   `not both`,
	`"/": {"container": true}`:                 `always persistent`,
	`"/zookeeper/config": ""`:                  `belongs to the server`,
	`"a": ""`:                                  `not a valid path`,
	`"/a/": ""`:                                `not a valid path`,
	`"/a": 5`:                                  `want a string, not 5`,
	`"/a": {"base64": "%"}`:                    `illegal base64`,
	`"/a": {"acl": []}`:                        `at least one entry`,
	`"/a": {"acl": "world:anyone:r"}`:          `want a list`,
	`"/a": {"acl": ["world:anyone"]}`:          `scheme:id:perms`,
	`"/a": {"acl": ["custom:ann:r"]}`:          `is none of`,
	`"/a": {"acl": ["world:anyone:rx"]}`:       `the permission 'x'`,
	`"/a": {"ttl": 60}`:                        `want whole milliseconds`,
	`"/a": {"ttl": "1us"}`:                     `want whole milliseconds`,
	`"/a": {"container": "yes"}`:               `true or false`,
	`"/a": {"sequence": -1}`:                   `from 0 to 2147483647, not -1`,
	`"/a": {"version": 2147483648}`:            `whole number`,
	`"/a": {"czxid": null}`:                    `whole number`,
	`"/a": "\ud83d"`:                           `half a character`,
	"\"/a\": \"gr\xf6\xdfe\"":                  `0xf6 is not UTF-8`,
	`"/a": {"data": "x",}`:                     `not JSON`,
	`"/a": "x"}} {`:                            `not JSON`,
	`"/a": "x"}, "node": {`:                    `"node": unknown field`,
	`"/a": {"new": 1}}, "version": 1, "x": {`:  `"version" appears twice`,
	`"/a": {"new": 1}}, "zxid": 1, "nodes": {`: `"nodes" appears twice`,
}

func badFixture(node string) string {
	return "{\"version\": 1, \"nodes\": {\n\"/ok\": \"\",\n" + node + "\n}}"
}

func TestBadFixtureNamesTheLineAndTheCause(t *testing.T) {
	refused := func(text, line, cause string) {
		t.Helper()
		snapshot, err := zkmem.ReadFixture(strings.NewReader(text))
		if snapshot != nil || err == nil || !strings.Contains(err.Error(), line) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s\ngot %v, want %q and %q", text, err, line, cause)
		}
	}
	for node, cause := range badNodes {
		refused(badFixture(node), "line 3: ", cause)
	}
	refused("", "line 1: ", "not JSON")
	refused("[]", "line 1: ", "want an object")
	refused(`{"nodes": {}}`, "line 1: ", `needs "version": 1`)
	refused("{\"new\": 1,\n\"version\": 2}", "line 2: ", "2 is newer than this zksim")

	_, err := zkmem.LoadFixture("testdata/missing.json")
	wantError(t, err, fs.ErrNotExist)
	broken := errors.New("broken")
	_, err = zkmem.ReadFixture(iotest.ErrReader(broken))
	wantError(t, err, broken)
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// withGrownTrees runs test after seeded writes of every kind. Those that are refused do no harm.
func withGrownTrees(t *testing.T, reapable bool, test func(*testing.T, *zkmem.Server, zkclient.Client)) {
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			defer func() {
				if t.Failed() {
					t.Log("seed", seed)
				}
			}()
			random, srv := rand.New(rand.NewPCG(seed, 0)), zkmem.Start(t, superDigest, zkmem.RecordCalls())
			c, paths := superClient(t, srv), []string{"/", "/zookeeper", "/zookeeper/quota"}
			for range random.IntN(30) {
				node := oneOf(random, paths...)
				child := path.Join(node, oneOf(random, "a", "b c", `"\`, "é", "n-0000000007"))
				data := oneOf(random, nil, []byte{}, []byte{byte(random.Uint32())}, []byte("null"), []byte("\ufffd\u2028\r\n\\ud800 🙂"))
				acl := oneOf(random, open, zk.AuthACL(zk.PermRead|zk.PermDelete), zk.WorldACL(-1), []zk.ACL{{Scheme: "ip", ID: "10.0.0.1"}, open[0]})
				var created string
				switch kind := random.IntN(9); {
				case kind == 0:
					_, _ = c.Set(node, data, -1)
				case kind == 1:
					_, _ = c.SetACL(node, acl, -1)
				case kind == 2:
					_ = c.Delete(node, -1)
				case kind == 3:
					_ = srv.SetSequence(node, oneOf[int32](random, 0, 1<<30, math.MaxInt32))
				case kind == 4 && reapable:
					created, _ = c.CreateContainer(child, data, zk.FlagContainer, acl)
				case kind == 5 && reapable:
					created, _ = c.CreateTTL(child, data, zk.FlagTTL, acl, oneOf[time.Duration](random, 1, 1500, 1<<40-1)*time.Millisecond)
				default:
					created, _ = c.Create(child, data, oneOf[int32](random, zk.FlagPersistent, zk.FlagSequence), acl)
				}
				if created != "" {
					paths = append(paths, created)
				}
				time.Sleep(time.Millisecond)
			}
			test(t, srv, c)
		})
	}
}

func TestFixtureIsSavedWhole(t *testing.T) {
	withGrownTrees(t, true, func(t *testing.T, srv *zkmem.Server, c zkclient.Client) {
		text := fixtureText(t, srv.Snapshot())
		loaded := zkmem.Start(t, superDigest, zkmem.From(readFixture(t, text)))
		wantEqual(t, text, loaded.Tree()+everything(t, superClient(t, loaded), "/"), srv.Tree()+everything(t, c, "/"))
	})
}

func FuzzReadFixture(f *testing.F) {
	first, err := os.ReadFile(firstFixture)
	noError(f, err)
	f.Add(first)
	for node := range badNodes {
		f.Add([]byte(badFixture(node)))
	}
	located := regexp.MustCompile(`^zkmem: fixture: line \d+: .`)
	f.Fuzz(func(t *testing.T, text []byte) {
		snapshot, err := zkmem.ReadFixture(bytes.NewReader(text))
		if err != nil {
			if !located.MatchString(err.Error()) {
				t.Fatal(err)
			}
			return
		}
		saved := fixtureText(t, snapshot)
		wantEqual(t, "saved again", fixtureText(t, readFixture(t, saved)), saved)
		srv := zkmem.Start(t, zkmem.From(snapshot))
		_, _, err = srv.Connect().Exists("/")
		noError(t, err)
	})
}

func ExampleReadFixture() {
	snapshot, err := zkmem.ReadFixture(strings.NewReader(`{"version": 1, "nodes": {
		"/app/config": "debug=true",
		"/app/locks": {"container": true}
	}}`))
	if err != nil {
		panic(err)
	}
	srv := zkmem.New(zkmem.From(snapshot))
	defer srv.Close()
	fmt.Print(srv.Tree())
	// Output:
	// /app
	// /app/config "debug=true"
	// /app/locks (container)
}
