import java.io.*;
import java.net.*;
import java.util.*;
import org.apache.curator.test.TestingServer;
import org.apache.zookeeper.*;

/**
 * Times the ways to a fresh server, in turn and in one JVM, under zksim exec. Each step follows a client's close, as it
 * does between tests. Half of the rounds only warm the JVM up.
 */
public class FreshServer {
    interface Step { void run() throws Exception; }

    static Map<String, List<Long>> times = new TreeMap<>();
    static TestingServer server;

    public static void main(String[] args) throws Exception {
        int rounds = Integer.parseInt(args[0]);
        ZKSim zksim = new ZKSim();
        URI control = URI.create(System.getenv("ZKSIM_CONTROL"));
        Socket socket = new Socket(control.getHost(), control.getPort());
        BufferedReader answers = new BufferedReader(new InputStreamReader(socket.getInputStream()));
        byte[] reset = "POST /api/reset HTTP/1.1\r\nHost: localhost\r\n\r\n".getBytes();

        time("first-TestingServer", () -> server = new TestingServer());
        report();
        for (int round = -rounds; round < rounds; round++) {
            if (round == 0) times.clear();
            time("TestingServer-close-and-new", () -> {
                time("TestingServer-close", server::close);
                server = new TestingServer();
            });
            use("use-after-TestingServer", server.getConnectString());
            time("reset", () -> zksim.beforeEach(null));
            use("use-after-reset", zksim.servers());
            time("reset-on-a-socket", () -> {
                socket.getOutputStream().write(reset);
                while (!answers.readLine().startsWith("{")) {}
            });
            use("use-after-reset", zksim.servers());
        }
        report();
        server.close();
        System.exit(0);
    }

    /** Times a new client until its first write is answered, which fails unless the server is fresh. */
    static void use(String name, String servers) throws Exception {
        ZooKeeper[] client = {null};
        time(name, () -> {
            client[0] = new ZooKeeper(servers, 30000, event -> {});
            client[0].create("/used", null, ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
        });
        client[0].close();
    }

    static void time(String name, Step step) throws Exception {
        long begun = System.nanoTime();
        step.run();
        long took = System.nanoTime() - begun;
        times.computeIfAbsent(name, unused -> new ArrayList<>()).add(took);
    }

    static void report() {
        times.forEach((name, samples) -> {
            Collections.sort(samples);
            System.out.println("median " + name + " " + samples.get(samples.size() / 2));
        });
    }
}
