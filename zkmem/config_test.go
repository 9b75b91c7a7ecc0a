package zkmem_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/text/encoding/unicode"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func TestWithOurOwnSettings(t *testing.T) {
	cfg, err := zkmem.LoadConfig("testdata/zoo.cfg")
	if err != nil {
		t.Fatal(err)
	}
	srv := zkmem.Start(t, zkmem.FromConfig(cfg))
	if got := srv.Connect(zkmem.SessionTimeout(time.Hour)).Status().Timeout; got != time.Minute {
		t.Errorf("the session timeout is %v", got)
	}
}

func readConfig(t *testing.T, text string) *zkmem.Config {
	t.Helper()
	cfg, err := zkmem.ReadConfig(strings.NewReader(text))
	noError(t, err)
	return cfg
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	file, err := os.ReadFile("testdata/zoo.cfg")
	noError(t, err)
	clean := string(file)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	noError(t, err)
	for name, text := range map[string]string{
		"clean":            clean,
		"Windows":          strings.ReplaceAll(clean, "\n", "\r\n"),
		"old Mac":          strings.ReplaceAll(clean, "\n", "\r"),
		"a BOM":            "\ufeff" + strings.TrimPrefix(clean, "# The ensemble in staging.\n"),
		"UTF-16":           utf16,
		"Latin-1":          "# Z\xfcrich\n! also a comment\n" + clean,
		"spaces":           strings.NewReplacer("=", " \t= ", "\n", " \t\n\n  ").Replace(clean),
		"colons":           strings.ReplaceAll(clean, "=", ": "),
		"no last newline":  strings.TrimSpace(clean),
		"a continued line": strings.Replace(clean, "ruok, ", "ruok,\\\n   ", 1),
		"that, on Windows": strings.ReplaceAll(strings.Replace(clean, "ruok, ", "ruok,\\\n   ", 1), "\n", "\r\n"),
		"repeated keys":    "tickTime=9\ninitLimit=1\n" + clean,
		"a rule":           "=====\n" + clean,
		"a last backslash": clean + `dataDir=C:\zk\`,
		"a variable":       strings.Replace(clean, "/var/lib", "${dataDir}", 1),
		"a Windows path":   strings.Replace(clean, "/var/lib/zookeeper", `C:\zookeeper\data`, 1),
	} {
		wantEqual(t, name, *readConfig(t, text), zkmem.Config{
			Tick: 500 * time.Millisecond, MinSessionTimeout: 3 * time.Second, MaxSessionTimeout: time.Minute, Members: 3, MaxClientCnxns: 2,
			FourLetterWords: []string{"ruok", "conf"}, TTLNodes: true, ClientPort: 2181,
			Ignored: []string{"initLimit", "syncLimit", "dataDir", "clientPortAddress", "server.4"},
		})
	}
}

func TestConfigOfSecurity(t *testing.T) {
	digest := zk.DigestACL(0, "super", "secret")[0].ID
	cfg := readConfig(t, "secureClientPort=2281\nssl.clientAuth=want\nsessionRequireClientSASLAuth=true\nDigestAuthenticationProvider.superDigest="+digest)
	wantEqual(t, "the settings", fmt.Sprint(cfg.SecureClientPort, *cfg.ClientAuth, cfg.RequiredAuth, cfg.SuperDigest), "2281 VerifyClientCertIfGiven [sasl]"+digest)
	wantEqual(t, "enforced", readConfig(t, "enforce.auth.enabled=true\nenforce.auth.schemes=sasl, x509").RequiredAuth, []string{"sasl", "x509"})
	wantEqual(t, "not enforced", readConfig(t, "enforce.auth.schemes=sasl").RequiredAuth, nil)
}

func TestConfigLeavesAloneTheSecurityThatItDoesNotMention(t *testing.T) {
	cfg := readConfig(t, "maxClientCnxns=-1")
	wantEqual(t, "the limit", cfg.MaxClientCnxns, 0)
	srv := zkmem.Start(t, zkmem.RequireAuth("digest"), zkmem.FromConfig(cfg))
	if _, _, err := srv.Connect().Get("/"); err == nil {
		t.Error("a client with no identity was served")
	}
}

func TestConfigCanSkipACLs(t *testing.T) {
	for value, want := range map[string]error{"yes": nil, "no": zk.ErrNoAuth, "true": zk.ErrNoAuth} {
		c := zkmem.Start(t, zkmem.FromConfig(readConfig(t, "skipACL="+value))).Connect()
		_, err := c.Create("/sealed", nil, 0, zk.WorldACL(0))
		noError(t, err)
		_, _, err = c.Get("/sealed")
		wantError(t, err, want)
	}
}

func TestBadConfigs(t *testing.T) {
	var sixteen strings.Builder
	for i := range 16 {
		fmt.Fprintf(&sixteen, "server.%d=h:1:2\n", i+1)
	}
	for text, cause := range map[string]string{
		"tickTime=2s":                      `tickTime: want a whole number from 1 to 86400000, not "2s"`,
		"tickTime=0":                       "tickTime: want",
		"tickTime=":                        "tickTime: want",
		"tickTime=2000 # ms":               "tickTime: want",
		"maxClientCnxns=many":              "maxClientCnxns: want",
		"maxCnxns=many":                    "maxCnxns: want",
		"clientPort=65536":                 "clientPort: want",
		"maxSessionTimeout=9999999999":     "maxSessionTimeout: want",
		"minSessionTimeout=70000":          "minSessionTimeout, 70000, is above maxSessionTimeout, 60000",
		"extendedTypesEnabled=yes":         "extendedTypesEnabled: want true or false",
		"4lw.commands.whitelist=ruok stat": "4lw.commands.whitelist: want",
		"server.1=zk1":                     "server.1: want host:port:port",
		"server.one=zk1:2888:3888":         "server.one: want a number",
		sixteen.String():                   "server.16: an ensemble has at most 15",
		"ssl.clientAuth=maybe":             "ssl.clientAuth: want need, want or none",
		"enforce.auth.enabled=true":        "needs enforce.auth.schemes",
		"enforce.auth.schemes=ldap":        "enforce.auth.schemes: want",
		"":                                 "not a zoo.cfg",
		`{"version": 1}`:                   "not a zoo.cfg",
		"t\x00i\x00":                       "not a zoo.cfg",
		strings.Repeat("#", 2<<20):         "larger than 1 MiB",
		"\ndataDir=C:\\users":              "Line 2",

		"DigestAuthenticationProvider.superDigest=super:secret": "superDigest: want user:HASH",
	} {
		if _, err := zkmem.ReadConfig(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40q: got %v, want %q", text, err, cause)
		}
	}
}

func TestConfigHasZooKeepersDefaults(t *testing.T) {
	srv := zkmem.Start(t, zkmem.FromConfig(readConfig(t, "dataDir=/none")))
	_, err := srv.Connect().CreateTTL("/n", nil, zk.FlagTTL, zk.WorldACL(zk.PermAll), time.Hour)
	wantError(t, err, zkclient.ErrUnimplemented)
	wantLines(t, srv.Addr(), "srvr", "Mode: standalone")
	wantLines(t, srv.Addr(), "ruok", "ruok is not executed because it is not in the whitelist.")

	srv = zkmem.Start(t, zkmem.FromConfig(readConfig(t, "4lw.commands.whitelist=*")))
	wantLines(t, srv.Addr(), "conf", "tickTime=3000", "maxClientCnxns=60", "minSessionTimeout=6000", "maxSessionTimeout=60000")
}

func TestWhitelistIsARealServers(t *testing.T) {
	const whitelist = "mntr, ruok,kill"
	theirs := realzk.Start(t, realzk.Setting("4lw.commands.whitelist", whitelist)).Addrs()[0]
	ours := zkmem.Start(t, zkmem.FromConfig(readConfig(t, "4lw.commands.whitelist="+whitelist))).Addr()
	for _, word := range []string{"ruok", "isro", "stat", "envi", "wchp", "kill"} {
		wantEqual(t, word, realzk.Ask(ours, word), realzk.Ask(theirs, word))
	}
}

func TestConnectionLimitsCountWhatIsOpenOnEachMember(t *testing.T) {
	for _, limit := range []string{"maxClientCnxns=1", "maxCnxns=1"} {
		oneDoor(t, false, func(t *testing.T, r *rig) {
			first, second, third := r.Connect(zkmem.OnMember(0)), r.Connect(zkmem.OnMember(0)), r.Connect(zkmem.OnMember(0))
			pause(time.Second)
			wantEqual(t, "sessions with "+limit, len(r.Sessions()), 2)
			makeNode(t, second, "/second", "", 0)
			first.Close()
			pause(5 * time.Second)
			makeNode(t, third, "/third", "", 0)
		}, zkmem.FromConfig(readConfig(t, limit)), zkmem.Ensemble(2))
	}
}

func TestJuteMaxBuffer(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		makeNode(t, c, "/big", strings.Repeat("x", 1_200_000), 0)
		_, err := c.Set("/big", make([]byte, 1_300_000), -1)
		wantError(t, err, zk.ErrConnectionClosed)
	}, zkmem.JuteMaxBuffer(1_300_000))
}

func TestContainerCheckInterval(t *testing.T) {
	oneDoor(t, false, func(t *testing.T, r *rig) {
		c := r.client()
		_, err := c.CreateContainer("/box", nil, zk.FlagContainer, zk.WorldACL(zk.PermAll))
		noError(t, err)
		noError(t, c.Delete(makeNode(t, c, "/box/n", "", 0), -1))
		pause(59 * time.Second)
		wantEqual(t, "the container is there", r.Tree() != "", true)
		pause(time.Second)
		r.wantTree("")
	}, zkmem.ContainerCheckInterval(time.Minute))
}

func TestSettingsOutOfRangePanic(t *testing.T) {
	for cause, call := range map[string]func(){
		"jute.maxbuffer must be": func() { zkmem.JuteMaxBuffer(0) },
		"must not be negative":   func() { zkmem.MaxClientCnxns(-1) },
		"above the longest":      func() { zkmem.SessionTimeouts(time.Minute, time.Second) },
		"not a four-letter word": func() { zkmem.FourLetterWords("ruok,stat") },
		`not "ldap"`:             func() { zkmem.RequireAuth("ldap") },
		"sasl is required":       func() { zkmem.New(zkmem.RequireAuth("sasl")) },
		"ClientTLS needs":        func() { zkmem.Start(t).ClientTLS("ann") },
	} {
		wantPanic(t, cause, call)
	}
}
