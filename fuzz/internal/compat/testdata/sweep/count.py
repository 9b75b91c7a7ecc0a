import os
from kazoo.client import KazooClient
from kazoo.retry import KazooRetry

zk = KazooClient(os.environ["ZKSIM_SERVERS"], command_retry=KazooRetry(max_tries=-1))
zk.start()
counter = zk.Counter("/counter")
counter += 1
value = zk.retry(lambda: counter.value)
assert value == 1, f"counted {value}"
