// Takes and releases Curator's InterProcessMutex, one step for each line of input.
// Arguments: the server and the lock's path.

import java.util.Scanner;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryOneTime;

public class CuratorPeer {
    public static void main(String[] args) throws Exception {
        try (CuratorFramework client = CuratorFrameworkFactory.newClient(args[0], new RetryOneTime(100))) {
            client.start();
            InterProcessMutex mutex = new InterProcessMutex(client, args[1]);
            for (Scanner input = new Scanner(System.in); input.hasNextLine(); ) {
                if (input.nextLine().equals("lock")) {
                    mutex.acquire();
                } else {
                    mutex.release();
                }
                System.out.println("done");
            }
        }
    }
}
