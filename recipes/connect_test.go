package recipes_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// connectToProduction is shown in the docs.
func connectToProduction(ctx context.Context, tlsConfig *tls.Config, password string) (zkclient.Client, error) {
	return zkclient.Connect(ctx, []string{"zk1:2281,zk2:2281,zk3:2281/staging"}, 10*time.Second,
		zkclient.WithTLS(tlsConfig),
		zkclient.WithAuth("digest", []byte("billing:"+password)),
		zkclient.WithLogger(slog.Default()))
}

var _ = connectToProduction

func underChroot(t *testing.T, srv *zkmem.Server, chroot string) zkclient.Client {
	c := got(zkclient.Connect(t.Context(), []string{"a:2181", "b:2181", "c:2181" + chroot}, 10*time.Second, zkclient.WithDialer(srv.Dial))).must(t)
	t.Cleanup(c.Close)
	return c
}

func TestRecipesStayUnderTheChroot(t *testing.T) {
	for name, use := range everyRecipe() {
		inMemory(t, func(t *testing.T, srv *zkmem.Server) {
			wantErr(t, use(t.Context(), underChroot(t, srv, "/staging"), "/job"), nil)
			tree := srv.Tree()
			wantEqual(t, name+" made its node", strings.HasPrefix(tree, "/staging\n/staging/job"), true)
			wantEqual(t, "nodes under the chroot", strings.Count("\n"+tree, "\n/staging"), strings.Count(tree, "\n"))

			err := use(t.Context(), underChroot(t, srv, "/no/such"), "/job")
			wantEqual(t, name+" names a chroot that it cannot make", strings.Contains(fmt.Sprint(err), "chroot /no/such"), true)
		})
	}
}
