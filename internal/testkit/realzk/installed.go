package realzk

import (
	"os"
	"path/filepath"
	"testing"
)

// Version is that of the server which zkmem follows. fetch/pom.xml names it too.
const Version = "3.9.6"

// Where Debian installs Java and its own, older, server.
const (
	Java      = "/usr/bin/java"
	debianJar = "/usr/share/java/zookeeper.jar"
)

// Where "go run ./internal/testkit/realzk/fetch" puts the server and the clients.
var (
	Home       = filepath.Join(userCache(), "zksim", "references-"+Version)
	JavaDir    = filepath.Join(Home, "java")
	PythonPath = filepath.Join(Home, "python")
	Jar        = filepath.Join(JavaDir, "zookeeper-"+Version+".jar")
	// ClassPath has the server, its shell and Curator.
	ClassPath = filepath.Join(JavaDir, "*")
)

func userCache() string {
	dir, _ := os.UserCacheDir() // With no home there is nothing fetched to find.
	return dir
}

// release is a server that can be run.
type release struct{ jar, classPath string }

var (
	fetched = release{Jar, ClassPath}
	debian  = release{debianJar, debianJar + ":/usr/share/java/slf4j-simple.jar:/usr/share/java/netty-codec.jar"} // TLS needs the last.
)

// Debian runs the 3.8 server of Debian's zookeeper package. ZKSIM_REAL=debian makes that the default.
func Debian() Option { return func(c *config) { c.release = debian } }

func defaultRelease() release {
	if os.Getenv("ZKSIM_REAL") == "debian" {
		return debian
	}
	return fetched
}

// Require skips the test unless all the files exist. With CI=true it fails the test instead.
func Require(t testing.TB, files ...string) {
	t.Helper()
	for _, file := range files {
		switch _, err := os.Stat(file); {
		case err != nil && os.Getenv("CI") == "true":
			t.Fatalf("CI needs %s: %v", file, err)
		case err != nil:
			t.Skipf("%s is not installed; see docs/checks.md", file)
		}
	}
}
