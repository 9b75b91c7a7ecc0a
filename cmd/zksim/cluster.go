package main

import (
	"context"
	"crypto/tls"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/internal/client/transport"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// clusterFlags name a cluster. There is no default: nobody should reach one by accident.
type clusterFlags struct {
	servers, digest string
	tlsFiles        transport.TLSFiles
	tls             *tls.Config // nil for plain TCP
}

func (f *clusterFlags) register(cmd *cobra.Command) {
	flags, env := cmd.Flags(), transport.TLSFilesFromEnv()
	flags.StringVar(&f.servers, "servers", "", "the cluster, as `host:port,...[/chroot]` (required)")
	flags.StringVar(&f.digest, "digest", "", "digest credentials, as `user:password`; ZKSIM_DIGEST keeps them out of the process list")
	flags.StringVar(&f.tlsFiles.CA, "tls-ca", env.CA, "speak TLS, and trust the authorities in this PEM `file`, or \"system\" (ZKSIM_TLS_CA)")
	flags.StringVar(&f.tlsFiles.Cert, "tls-cert", env.Cert, "speak TLS, and offer the certificate in this PEM `file` (ZKSIM_TLS_CERT)")
	flags.StringVar(&f.tlsFiles.Key, "tls-key", env.Key, "the certificate's key, if that has a PEM `file` of its own (ZKSIM_TLS_KEY)")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		if !cmd.Flags().Changed("digest") {
			f.digest = os.Getenv("ZKSIM_DIGEST")
		}
		if f.servers == "" {
			return errors.New("--servers is required, such as zk1:2181,zk2:2181")
		}
		if f.digest != "" && !strings.Contains(f.digest, ":") {
			return errors.New("digest credentials have the form user:password")
		}
		f.tls, err = f.tlsFiles.Load()
		return err
	}
}

// readerFlags are for a command that reads a cluster through one client.
type readerFlags struct {
	clusterFlags
	timeout time.Duration
}

func (f *readerFlags) register(cmd *cobra.Command) {
	f.clusterFlags.register(cmd)
	cmd.Flags().DurationVar(&f.timeout, "timeout", 5*time.Second, "how long to wait for a session")
}

func (f *readerFlags) connect(cmd *cobra.Command) (zkclient.Client, error) {
	if err := checkPositive(cmd.Flags(), "timeout", f.timeout); err != nil {
		return nil, err
	}
	var opts []zkclient.Option
	if f.digest != "" {
		opts = append(opts, zkclient.WithAuth("digest", []byte(f.digest)))
	}
	if f.tls != nil {
		opts = append(opts, zkclient.WithTLS(f.tls))
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
	defer cancel()
	return zkclient.Connect(ctx, []string{f.servers}, zkmem.DefaultSessionTimeout, opts...)
}
