import java.io.*;
import java.net.*;
import java.util.Arrays;
import org.apache.curator.test.TestingServer;
import org.apache.zookeeper.*;

/** Times the ways to a fresh server, in turn and in one JVM, under zksim exec. Each server is used before it is replaced. */
public class FreshServer {
    public static void main(String[] args) throws Exception {
        int rounds = Integer.parseInt(args[0]);
        long[] resets = new long[rounds], bareResets = new long[rounds], starts = new long[rounds], closes = new long[rounds];
        ZKSim zksim = new ZKSim();
        URI control = URI.create(System.getenv("ZKSIM_CONTROL"));
        Socket socket = new Socket(control.getHost(), control.getPort());
        BufferedReader answers = new BufferedReader(new InputStreamReader(socket.getInputStream()));
        byte[] reset = "POST /api/reset HTTP/1.1\r\nHost: localhost\r\n\r\n".getBytes();
        for (int i = 0; i < rounds; i++) {
            use(zksim.servers());
            long begun = System.nanoTime();
            zksim.beforeEach(null);
            resets[i] = System.nanoTime() - begun;

            use(zksim.servers());
            begun = System.nanoTime();
            socket.getOutputStream().write(reset);
            while (!answers.readLine().startsWith("{")) {}
            bareResets[i] = System.nanoTime() - begun;

            begun = System.nanoTime();
            TestingServer server = new TestingServer();
            starts[i] = System.nanoTime() - begun;
            use(server.getConnectString());
            begun = System.nanoTime();
            server.close();
            closes[i] = System.nanoTime() - begun;
        }
        System.out.println("nanoseconds " + starts[0] + " " + median(starts) + " " + median(closes) + " " + median(resets) + " " + median(bareResets));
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
