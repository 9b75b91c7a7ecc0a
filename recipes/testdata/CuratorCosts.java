// Runs each of Curator's recipes three times, and marks each operation by asking for /mark/NAME first.
// Argument: the server.

import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.*;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.*;
import org.apache.curator.retry.RetryOneTime;

public class CuratorCosts {
    interface Operation {
        void run() throws Exception;
    }

    static CuratorFramework client;

    static void measure(String name, Operation operation) throws Exception {
        client.checkExists().forPath("/mark/" + name);
        operation.run();
        client.checkExists().forPath("/mark/end");
    }

    public static void main(String[] args) throws Exception {
        client = CuratorFrameworkFactory.newClient(args[0], new RetryOneTime(100));
        client.start();
        var mutex = new InterProcessMutex(client, "/mutex");
        var reader = new InterProcessReadWriteLock(client, "/rw").readLock();
        var semaphore = new InterProcessSemaphoreV2(client, "/semaphore", 2);
        var counter = new DistributedAtomicLong(client, "/counter", new RetryOneTime(1));
        var barrier = new DistributedBarrier(client, "/barrier");
        for (int i = 0; i < 3; i++) {
            measure("Lock", mutex::acquire);
            measure("Unlock", mutex::release);
            measure("RLock", reader::acquire);
            reader.release();
            Lease[] lease = new Lease[1];
            measure("Acquire", () -> lease[0] = semaphore.acquire());
            lease[0].close();
            try (var latch = new LeaderLatch(client, "/election")) {
                measure("Campaign", () -> {
                    latch.start();
                    latch.await();
                });
                measure("Leader", latch::getLeader);
            }
            measure("Add", counter::increment);
            measure("Get", counter::get);
            measure("Raise", barrier::setBarrier);
            measure("Lower", barrier::removeBarrier);
            measure("Wait", barrier::waitOnBarrier);
            var round = new DistributedDoubleBarrier(client, "/double", 1);
            measure("Enter", round::enter);
            measure("Leave", round::leave);
        }
        client.close();
    }
}
