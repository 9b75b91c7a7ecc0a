import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.retry.RetryForever;

/** Adds one to a DistributedAtomicLong, which must then be one. */
public class Count {
    public static void main(String[] args) throws Exception {
        CuratorFramework zk = CuratorFrameworkFactory.builder().connectString(System.getenv("ZKSIM_SERVERS"))
            .retryPolicy(new RetryForever(10)).ensembleTracker(false).build();
        zk.start();
        DistributedAtomicLong counter = new DistributedAtomicLong(zk, "/counter", new RetryForever(10));
        counter.initialize(0L);
        counter.increment();
        long value = counter.get().postValue();
        System.out.println("counted " + value);
        System.exit(value == 1 ? 0 : 1);
    }
}
