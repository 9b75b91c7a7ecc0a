"""Two clients take kazoo's Lock, one while the other holds it. Never do both hold it, and no node is left."""
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from kazoo.client import KazooClient
from kazoo.retry import KazooRetry


def connect():
    client = KazooClient(os.environ["ZKSIM_SERVERS"], timeout=30, command_retry=KazooRetry(max_tries=-1))
    client.start(timeout=60)
    return client


first, second = connect(), connect()
holder, waiter = first.Lock("/lock"), second.Lock("/lock")
watching, released = threading.Event(), threading.Event()
get = second.get


def get_and_tell(*args, **kwargs):
    try:
        return get(*args, **kwargs)
    finally:
        watching.set()


def wait_for_the_lock():
    try:
        waiter.acquire()
    finally:
        watching.set()
    assert released.is_set(), "two holders"
    second.retry(waiter.release)


second.get = get_and_tell
holder.acquire()
with ThreadPoolExecutor() as pool:
    waited = pool.submit(wait_for_the_lock)
    watching.wait()
    released.set()
    first.retry(holder.release)
    waited.result()
left = first.retry(first.get_children, "/lock")
assert not left, f"left behind: {left}"
