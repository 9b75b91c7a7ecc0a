"""Does everyday work with kazoo on the server at argv[1]."""

import queue
import sys
from concurrent.futures import ThreadPoolExecutor

from kazoo.client import KazooClient
from kazoo.exceptions import BadVersionError, NoAuthError, RolledBackError
from kazoo.security import make_digest_acl


def connect():
    client = KazooClient(sys.argv[1])
    client.start(timeout=60)
    return client


def expect(got, want):
    if got != want:
        sys.exit(f"got {got!r}, want {want!r}")


def refusal(call, *args):
    try:
        call(*args)
    except Exception as error:
        return type(error)


a, b = connect(), connect()
expect(a.server_version()[:3], (3, 9, 6))
expect(a.command(b"isro"), "rw")

path, stat = a.create("/app/count", b"0", makepath=True, include_data=True)
expect((path, stat.dataLength), ("/app/count", 1))


def add_ten(client):
    for _ in range(10):
        with client.Lock("/app/lock"):
            count = int(client.get("/app/count")[0])
            client.set("/app/count", b"%d" % (count + 1))


list(ThreadPoolExecutor().map(add_ten, [a, b]))
expect(a.get("/app/count")[0], b"20")

heard = queue.Queue()
b.DataWatch("/app/config", lambda data, stat: heard.put(data))
expect(heard.get(timeout=60), None)
a.create("/app/config", b"v1", ephemeral=True)
expect(heard.get(timeout=60), b"v1")

transaction = a.transaction()
transaction.create("/app/never")
transaction.check("/app/count", 3)
expect([type(result) for result in transaction.commit()], [RolledBackError, BadVersionError])

a.LockingQueue("/app/queue").put_all([b"first", b"second"])
taker = b.LockingQueue("/app/queue")
expect((taker.get(60), taker.consume(), taker.get(60)), (b"first", True, b"second"))

a.create("/private", b"x", acl=[make_digest_acl("alice", "secret", all=True)])
expect(refusal(b.get, "/private"), NoAuthError)
b.add_auth("digest", "alice:secret")
expect(b.get("/private")[0], b"x")

a.stop()
expect(heard.get(timeout=60), None)
b.stop()
print("all is well")
