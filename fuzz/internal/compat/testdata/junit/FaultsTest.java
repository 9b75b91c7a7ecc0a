import static org.junit.jupiter.api.Assertions.*;

import org.apache.curator.framework.*;
import org.apache.curator.retry.RetryForever;
import org.apache.zookeeper.*;
import org.junit.jupiter.api.*;
import org.junit.jupiter.api.extension.RegisterExtension;

class FaultsTest {
    @RegisterExtension static ZKSim zksim = new ZKSim();
    CuratorFramework zk;

    @BeforeEach void connect() {
        zk = CuratorFrameworkFactory.newClient(zksim.servers(), 6000, 6000, new RetryForever(100));
        zk.start();
    }

    @AfterEach void close() { zk.close(); }

    String register() throws Exception {
        zk.create().withMode(CreateMode.EPHEMERAL).forPath("/worker");
        return "sessions/0x" + Long.toHexString(zk.checkExists().forPath("/worker").getEphemeralOwner());
    }

    @Test void restartKeepsData() throws Exception {
        zk.create().forPath("/config", "kept".getBytes());
        zksim.post("restart");
        assertEquals("kept", new String(zk.getData().forPath("/config")));
    }

    @Test void expiryDeletesAnEphemeralNode() throws Exception {
        zksim.post(register() + "/expire");
        assertNull(zk.checkExists().forPath("/worker"));
    }

    @Test void partitionOutlastsTheSession() throws Exception {
        String session = register();
        zksim.post(session + "/partition");
        zksim.get("wait?path=/worker&for=no-node&timeout=1m");
        zksim.post(session + "/heal");
        assertNull(zk.checkExists().forPath("/worker"));
    }

    @Test void aRetryMeetsItsOwnNodeWhenTheReplyIsLost() throws Exception {
        zksim.call("POST", "faults", "{\"effect\": \"lose-reply\", \"op\": \"create\"}");
        assertThrows(KeeperException.NodeExistsException.class, () -> zk.create().forPath("/config"));
    }
}
