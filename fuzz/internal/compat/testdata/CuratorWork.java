import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryNTimes;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.Watcher;

/** Does everyday work with Curator on the server at args[0]. */
public class CuratorWork {
    public static void main(String[] args) throws Exception {
        try (var a = connect(args[0]); var b = connect(args[0])) {
            lock(a, b);
            cache(a, b);
            elect(a, b);
        }
        System.out.println("all is well");
    }

    static CuratorFramework connect(String address) {
        var client = CuratorFrameworkFactory.builder()
            .connectString(address).namespace("app").retryPolicy(new RetryNTimes(3, 100)).build();
        client.start();
        return client;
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
