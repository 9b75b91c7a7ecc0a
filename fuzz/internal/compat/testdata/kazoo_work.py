"""Does everyday work with kazoo on the server at argv[1]. With "sasl", or "tls" and a directory, it meets refusals too."""

import logging
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from kazoo.client import KazooClient
from kazoo.exceptions import BadVersionError, NoAuthError, RolledBackError
from kazoo.handlers.threading import KazooTimeoutError
from kazoo.security import CREATOR_ALL_ACL, make_digest_acl


logging.disable()
address, security, certificates = (sys.argv + [None, None])[1:4]


def connect(user, password="secret", patience=60):
    """With no user there is no login and no certificate."""
    settings = {}
    if security == "tls":
        own = user and f"{certificates}/{user}.pem"
        settings = {"use_ssl": True, "ca": f"{certificates}/ca.pem", "certfile": own, "keyfile": own}
    if security == "sasl" and user:
        settings = {"sasl_options": {"mechanism": "DIGEST-MD5", "username": user, "password": password}}
    client = KazooClient(address, **settings)
    client.start(timeout=patience)
    return client


def expect(got, want):
    if got != want:
        sys.exit(f"got {got!r}, want {want!r}")


def refusal(call, *args):
    try:
        call(*args)
    except Exception as error:
        return type(error)


a, b = connect("ann"), connect("bob")
if security != "tls":  # There kazoo 2.11 fails before it has sent the word.
    expect(a.server_version()[:3], (3, 9, 6))
    expect(a.command(b"isro"), "rw")

path, stat = a.create("/kazoo/count", b"0", makepath=True, include_data=True)
expect((path, stat.dataLength), ("/kazoo/count", 1))


def add_ten(client):
    for _ in range(10):
        with client.Lock("/kazoo/lock"):
            count = int(client.get("/kazoo/count")[0])
            client.set("/kazoo/count", b"%d" % (count + 1))


list(ThreadPoolExecutor().map(add_ten, [a, b]))
expect(a.get("/kazoo/count")[0], b"20")

heard = queue.Queue()
b.DataWatch("/kazoo/config", lambda data, stat: heard.put(data))
expect(heard.get(timeout=60), None)
a.create("/kazoo/config", b"v1", ephemeral=True)
expect(heard.get(timeout=60), b"v1")

transaction = a.transaction()
transaction.create("/kazoo/never")
transaction.check("/kazoo/count", 3)
expect([type(result) for result in transaction.commit()], [RolledBackError, BadVersionError])

a.LockingQueue("/kazoo/queue").put_all([b"first", b"second"])
taker = b.LockingQueue("/kazoo/queue")
expect((taker.get(60), taker.consume(), taker.get(60)), (b"first", True, b"second"))

a.create("/private", b"x", acl=[make_digest_acl("alice", "secret", all=True)])
expect(refusal(b.get, "/private"), NoAuthError)
b.add_auth("digest", "alice:secret")
expect(b.get("/private")[0], b"x")


def read(get_client):
    error = refusal(lambda: get_client().get("/own"))
    return error.__name__ if error else "OK"


if security:
    a.create("/own", acl=CREATOR_ALL_ACL)
    owner = a.get_acls("/own")[0][0].id
    print(f"owner: {owner.scheme}:{owner.id}")
    print("ann:", read(lambda: a))
    print("bob:", read(lambda: b))
    print("nobody:", read(lambda: connect(None, patience=2 if security == "tls" else 60)))
if security == "sasl":
    # Where SASL is required, the refusal ends kazoo's own thread.
    threading.excepthook = lambda failure: heard.put(failure.exc_type.__name__)
    try:
        connect("ann", "wrong", patience=5)
    except KazooTimeoutError:  # The refusal can come before start has seen the session.
        pass
    print("wrong password:", heard.get(timeout=60))

a.stop()
expect(heard.get(timeout=60), None)
b.stop()
print("all is well")
