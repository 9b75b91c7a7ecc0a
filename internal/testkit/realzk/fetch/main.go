// Command fetch installs the real server and the clients that the tests use, in
// the user's cache. It needs Maven and pip, and goes by their own settings.
package main

import (
	"embed"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/zksim/zksim/internal/testkit/realzk"
)

//go:embed pom.xml requirements.txt
var lists embed.FS

func main() {
	if err := fetch(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(realzk.Home)
}

func fetch() error {
	// A jar of an earlier list must not stay on the class path.
	if err := os.RemoveAll(realzk.Home); err != nil {
		return err
	}
	if err := os.CopyFS(realzk.Home, lists); err != nil {
		return err
	}
	const copyJars = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
	if err := run("mvn", "--quiet", "--batch-mode", copyJars, "-DoutputDirectory="+realzk.JavaDir); err != nil {
		return err
	}
	return run("python3", "-m", "pip", "install", "--quiet", "--target", realzk.PythonPath, "--requirement", "requirements.txt")
}

func run(program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = realzk.Home, os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", program, err)
	}
	return nil
}
