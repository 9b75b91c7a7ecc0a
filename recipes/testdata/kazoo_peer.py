"""Takes and releases kazoo's Lock, one step for each line of input.

Arguments: the server and the lock's path.
"""
import sys

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1])
client.start()
lock = client.Lock(sys.argv[2], extra_lock_patterns=["-lock-"])
for line in sys.stdin:
    if line.strip() == "lock":
        lock.acquire()
    else:
        lock.release()
    print("done", flush=True)
client.stop()
