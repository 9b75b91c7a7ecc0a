import java.util.Map;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import javax.security.auth.login.AppConfigurationEntry;
import javax.security.auth.login.Configuration;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryNTimes;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Watcher;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.client.ZKClientConfig;

/** Does everyday work with Curator on the server at args[0]. With "sasl", or "tls" and a directory, it meets refusals too. */
public class CuratorWork {
    static final int PATIENT = 60_000, BRIEF = 3_000;
    static String address, security, certificates;

    public static void main(String[] args) throws Exception {
        address = args[0];
        security = args.length > 1 ? args[1] : "";
        certificates = args.length > 2 ? args[2] : "";
        Configuration.setConfiguration(new Logins());
        try (var a = connect("ann"); var b = connect("bob")) {
            lock(a, b);
            cache(a, b);
            elect(a, b);
            if (!security.isEmpty()) {
                refusals(a, b);
            }
        }
        System.out.println("all is well");
    }

    /** Has a section for each "user:password". */
    static class Logins extends Configuration {
        @Override
        public AppConfigurationEntry[] getAppConfigurationEntry(String section) {
            var parts = section.split(":");
            return new AppConfigurationEntry[] {new AppConfigurationEntry("org.apache.zookeeper.server.auth.DigestLoginModule",
                AppConfigurationEntry.LoginModuleControlFlag.REQUIRED, Map.of("username", parts[0], "password", parts[1]))};
        }
    }

    static CuratorFramework connect(String user) {
        return connect(user, "secret", PATIENT);
    }

    /** With no user there is no login and no certificate. */
    static CuratorFramework connect(String user, String password, int patience) {
        var config = new ZKClientConfig();
        config.setProperty("zookeeper.sasl.client", String.valueOf(security.equals("sasl") && user != null));
        config.setProperty("zookeeper.sasl.clientconfig", user + ":" + password);
        config.setProperty("zookeeper.fips-mode", "false");
        if (security.equals("tls")) {
            config.setProperty("zookeeper.client.secure", "true");
            config.setProperty("zookeeper.clientCnxnSocket", "org.apache.zookeeper.ClientCnxnSocketNetty");
            config.setProperty("zookeeper.ssl.trustStore.location", certificates + "/ca.pem");
            if (user != null) {
                config.setProperty("zookeeper.ssl.keyStore.location", certificates + "/" + user + ".pem");
            }
        }
        var client = CuratorFrameworkFactory.builder().connectString(address).zkClientConfig(config).namespace("app")
            .ensembleTracker(patience == PATIENT) // Its own request would take a refusal in place of ours.
            .connectionTimeoutMs(patience).retryPolicy(new RetryNTimes(0, 100)).build();
        client.start();
        return client;
    }

    static void refusals(CuratorFramework ann, CuratorFramework bob) throws Exception {
        ann.create().withACL(ZooDefs.Ids.CREATOR_ALL_ACL).forPath("/private");
        var owner = ann.getACL().forPath("/private").get(0).getId();
        System.out.println("owner: " + owner.getScheme() + ":" + owner.getId());
        System.out.println("ann: " + read(ann));
        System.out.println("bob: " + read(bob));
        try (var nobody = connect(null, "", BRIEF)) {
            System.out.println("nobody: " + read(nobody));
        }
        if (security.equals("sasl")) {
            try (var guesser = connect("ann", "wrong", BRIEF)) {
                System.out.println("wrong password: " + read(guesser));
            }
        }
    }

    static String read(CuratorFramework client) throws Exception {
        try {
            client.usingNamespace(null).getData().forPath("/app/private");
            return "OK";
        } catch (KeeperException e) {
            return e.code().name();
        }
    }

    static void expect(Object got, Object want) {
        if (!Objects.equals(got, want)) {
            throw new AssertionError("got " + got + ", want " + want);
        }
    }

    static <T> T next(BlockingQueue<T> queue) throws InterruptedException {
        return queue.poll(60, TimeUnit.SECONDS);
    }

    static void lock(CuratorFramework a, CuratorFramework b) throws Exception {
        a.create().forPath("/count", new byte[] {0});
        var other = CompletableFuture.runAsync(() -> addTen(b));
        addTen(a);
        other.get();
        expect(a.getData().forPath("/count")[0], (byte) 20);

        // The lock's parent is a container, so the server removes it.
        BlockingQueue<String> gone = new LinkedBlockingQueue<>();
        if (a.checkExists().usingWatcher((Watcher) e -> gone.add(e.getType().name())).forPath("/lock") != null) {
            expect(next(gone), "NodeDeleted");
        }
    }

    static void addTen(CuratorFramework client) {
        var mutex = new InterProcessMutex(client, "/lock");
        try {
            for (int i = 0; i < 10; i++) {
                mutex.acquire();
                byte count = client.getData().forPath("/count")[0];
                client.setData().forPath("/count", new byte[] {(byte) (count + 1)});
                mutex.release();
            }
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    // CuratorCache rests on a recursive watch.
    static void cache(CuratorFramework a, CuratorFramework b) throws Exception {
        a.create().forPath("/config");
        BlockingQueue<String> heard = new LinkedBlockingQueue<>();
        try (var cache = CuratorCache.build(b, "/config")) {
            cache.listenable().addListener((type, old, now) -> heard.add(type + " " + (now == null ? old : now).getPath()));
            cache.start();
            expect(next(heard), "NODE_CREATED /config");
            a.create().withTtl(3_600_000).withMode(CreateMode.PERSISTENT_WITH_TTL).forPath("/config/key");
            expect(next(heard), "NODE_CREATED /config/key");
            a.transaction().forOperations(
                a.transactionOp().check().withVersion(0).forPath("/config"),
                a.transactionOp().setData().forPath("/config/key", new byte[] {1}));
            expect(next(heard), "NODE_CHANGED /config/key");
            a.delete().forPath("/config/key");
            expect(next(heard), "NODE_DELETED /config/key");
        }
    }

    static void elect(CuratorFramework a, CuratorFramework b) throws Exception {
        var first = new LeaderLatch(a, "/leader", "a");
        first.start();
        expect(first.await(60, TimeUnit.SECONDS), true);
        try (var second = new LeaderLatch(b, "/leader", "b")) {
            second.start();
            expect(second.getLeader().getId(), "a");
            first.close();
            expect(second.await(60, TimeUnit.SECONDS), true);
        }
    }
}
