import java.util.Arrays;
import org.apache.curator.test.TestingServer;
import org.apache.zookeeper.*;

/** Times two ways to a fresh server, in turn and in one JVM. Each server is used before it is replaced. */
public class FreshServer {
    public static void main(String[] args) throws Exception {
        int rounds = Integer.parseInt(args[0]);
        long[] resets = new long[rounds], starts = new long[rounds], closes = new long[rounds];
        ZKSim zksim = new ZKSim();
        zksim.beforeEach(null);
        for (int i = 0; i < rounds; i++) {
            use(zksim.servers());
            long begun = System.nanoTime();
            zksim.beforeEach(null);
            resets[i] = System.nanoTime() - begun;

            begun = System.nanoTime();
            TestingServer server = new TestingServer();
            starts[i] = System.nanoTime() - begun;
            use(server.getConnectString());
            begun = System.nanoTime();
            server.close();
            closes[i] = System.nanoTime() - begun;
        }
        System.out.println("nanoseconds " + starts[0] + " " + median(starts) + " " + median(closes) + " " + median(resets));
        System.exit(0);
    }

    /** The create fails unless the server is fresh. */
    static void use(String servers) throws Exception {
        try (ZooKeeper zk = new ZooKeeper(servers, 30000, event -> {})) {
            zk.create("/used", null, ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
        }
    }

    static long median(long[] times) {
        return Arrays.stream(times).sorted().toArray()[times.length / 2];
    }
}
