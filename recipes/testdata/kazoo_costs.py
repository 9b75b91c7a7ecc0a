"""Runs kazoo's queue and party three times, and marks each operation by asking for /mark/NAME first.

Argument: the server.
"""

import sys

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1])
client.start()
queue, party = client.LockingQueue("/queue"), client.Party("/group", "a")
operations = {
    "Put": lambda: queue.put(b"item"),
    "Len": queue.__len__,
    "Take": queue.get,
    "Ack": queue.consume,
    "Join": party.join,
    "Members": lambda: [member for member in party],
    "Quit": party.leave,
}
for _ in range(3):
    for name, operation in operations.items():
        client.exists("/mark/" + name)
        operation()
        client.exists("/mark/end")
client.stop()
